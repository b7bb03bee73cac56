"""The app as a notebook widget. The app and the record travel through the kernel's connection, so it may be remote."""

import gzip
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from .installed import PACKAGE, web_files

PIECE_BYTES = 4 << 20


class RecordWidget(anywidget.AnyWidget):
    """Each piece of the record is a key of the widget's state: `piece0`, `piece1` and so on.

    A message could come before the page listens, and a kernel that is training would not hear the page ask again.
    """

    _esm = (PACKAGE / "widget.js").read_text(encoding="utf-8")
    app = traitlets.Dict().tag(sync=True)
    pieces = traitlets.Int(0).tag(sync=True)

    def __init__(self, record: Path) -> None:
        self._record = record
        self._spans: dict[str, tuple[int, int]] = {}
        self._sent = 0
        files = {name: path for name, path in web_files().items() if path.suffix != ".html"}
        super().__init__(app={name: gzip.compress(path.read_bytes(), 3) for name, path in files.items()})
        self.follow()

    def follow(self) -> None:
        """Sends what has been added to the record."""
        size = self._record.stat().st_size if self._record.exists() else 0
        while self._sent < size:
            key, length = f"piece{len(self._spans)}", min(PIECE_BYTES, size - self._sent)
            self._spans[key] = (self._sent, length)
            self._sent += length
            self.send_state(key)
        self.pieces = len(self._spans)

    def get_state(self, key: Any = None, drop_defaults: bool = False) -> dict[str, Any]:
        if isinstance(key, str) and key in self._spans:
            return {key: self._piece(key)}
        pieces = {name: self._piece(name) for name in self._spans} if key is None else {}
        return dict(super().get_state(key, drop_defaults)) | pieces

    def _piece(self, key: str) -> bytes:
        start, length = self._spans[key]
        with self._record.open("rb") as file:
            file.seek(start)
            return file.read(length)
