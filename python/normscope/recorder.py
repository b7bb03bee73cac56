"""Talks to `normscope record`, which holds each metric's formula, reads normalizers' names and writes the record."""

import json
import math
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from .installed import executable

RECORD = "record.normscope-record"


def finite_or_none(value: float) -> float | None:
    return value if math.isfinite(value) else None


class Recorder:
    """Without a folder, it only computes."""

    def __init__(self, folder: Path | None = None) -> None:
        self._command = [str(executable()), "record", *([str(folder.absolute())] if folder else [])]
        self._constructors: dict[tuple[str, int, float, float], dict[str, Any]] = {}
        recorded = self._start()
        self.step: int = recorded["step"]
        self.images: int = recorded["images"]

    def constructor(self, norm: str, channels: int, eps: float, momentum: float) -> dict[str, Any]:
        """How PyTorch builds the normalizer of this name."""
        key = (norm, channels, eps, momentum)
        if key not in self._constructors:
            request = {"norm": norm, "channels": channels, "eps": eps, "momentum": momentum}
            self._constructors[key] = self._ask({"constructor": request})
        return self._constructors[key]

    def probe(self, header: dict[str, Any], rows: list[Tensor]) -> dict[str, float]:
        """Records a probe, and gives its metrics."""
        values = torch.cat([table.flatten() for table in rows])
        payload = bytearray(4 * len(values))
        torch.frombuffer(payload, dtype=torch.float32).copy_(values)
        readings = self._ask({"probe": header}, payload)["readings"]
        return {name: math.nan if value is None else value for name, value in readings.items()}

    def close(self) -> None:
        # What it has answered is written. It may never see its input end, since forked loaders hold the pipe too.
        self._process.kill()
        self._process.wait()
        for stream in (self._process.stdin, self._process.stdout, self._complaints):
            with suppress(OSError):
                if stream:
                    stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self) -> dict[str, Any]:
        self._complaints = tempfile.TemporaryFile()
        # In a session of its own, so that a Ctrl-C which the training survives does not end it.
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._complaints,
            start_new_session=True,
        )
        try:
            return self._accepted(self._read())
        except BaseException:
            self.close()
            raise

    def _ask(self, request: dict[str, Any], payload: bytes | bytearray = b"") -> dict[str, Any]:
        message = json.dumps(request, allow_nan=False).encode() + b"\n" + payload
        if self._process.poll() is not None:
            self.close()
            self._start()
        assert self._process.stdin
        try:
            with suppress(BrokenPipeError):  # Reading then gives the reason.
                self._process.stdin.write(message)
                self._process.stdin.flush()
            answer = self._read()
        except BaseException:
            # Half an exchange would put every later one out of step, so the next starts anew.
            self.close()
            raise
        return self._accepted(answer)

    def _read(self) -> dict[str, Any]:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            return dict(json.loads(line))
        status = self._process.wait()
        self._complaints.seek(0)
        reason = self._complaints.read().decode(errors="replace").strip()
        raise RuntimeError(f"`normscope record` stopped: {reason or f'its exit status was {status}'}")

    @staticmethod
    def _accepted(answer: dict[str, Any]) -> dict[str, Any]:
        if "error" in answer:
            raise ValueError(answer["error"])
        return answer
