"""Serves the web app and one record, to this machine only."""

import os
import re
import secrets
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any

from .installed import web_files
from .recorder import RECORD

TYPES = {".html": "text/html; charset=utf-8", ".js": "text/javascript", ".wasm": "application/wasm"}
# Any port, since a tunnel may change it. Another name means that some site has pointed its own at this machine.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
CHUNK = 1 << 20


class RecordServer(ThreadingHTTPServer):
    """It runs until the process ends."""

    def __init__(self, record: Path) -> None:
        # Other users of the machine can reach the port, but cannot guess the folder.
        folder = f"/{secrets.token_urlsafe(12)}/"
        self.files = {folder + name: path for name, path in (web_files() | {RECORD: record}).items()}
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{folder}index.html#record={RECORD}"
        Thread(target=self.serve_forever, name="normscope server", daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: RecordServer

    def do_GET(self) -> None:
        if not OWN_HOST.fullmatch(self.headers.get("Host", "")):
            return self.send_error(HTTPStatus.FORBIDDEN)
        path = self.server.files.get(self.path.partition("?")[0])
        if path is None or not path.is_file():
            return self.send_error(HTTPStatus.NOT_FOUND)
        try:
            self._send(path)
        except ConnectionError:  # The page was closed.
            pass

    def _send(self, path: Path) -> None:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            asked = re.fullmatch(r"bytes=(\d{1,18})-", self.headers.get("Range", ""))
            start = min(int(asked[1]), size) if asked else 0
            if not asked:
                self.send_response(HTTPStatus.OK)
            elif start < size:
                self.send_response(HTTPStatus.PARTIAL_CONTENT)
                self.send_header("Content-Range", f"bytes {start}-{size - 1}/{size}")
            else:
                self.send_response(HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE)
                self.send_header("Content-Range", f"bytes */{size}")
            self.send_header("Content-Type", TYPES.get(path.suffix, "application/octet-stream"))
            self.send_header("Content-Length", str(size - start))
            self.send_header("Cache-Control", "no-store")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.end_headers()
            file.seek(start)
            # No more than was announced, though the record may have grown since.
            for offset in range(start, size, CHUNK):
                self.wfile.write(file.read(min(CHUNK, size - offset)))

    def log_message(self, *_: Any, **__: Any) -> None:
        """The terminal belongs to the training."""
