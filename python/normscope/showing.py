"""Puts a record on screen: in a notebook's cell where there is one, and otherwise in a browser."""

import os
import sys
import webbrowser
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from threading import Thread

from .server import RecordServer


@cache
def _address(record: Path) -> str:
    return RecordServer(record).url


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _has_desktop() -> bool:
    """Without one, Python would start a text browser in the training's terminal."""
    return sys.platform in ("darwin", "win32") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))


def show(record: Path, followers: list[Callable[[], None]], browser: bool) -> str | None:
    """A widget adds itself to `followers`, which are called when the record has grown."""
    if _in_notebook() and not browser:
        from IPython.display import IFrame, display

        if find_spec("anywidget"):
            from .widget import RecordWidget

            widget = RecordWidget(record)
            followers.append(widget.follow)
            display(widget)
            return None
        print("normscope: this frame works only if the kernel is on your machine. If it is not, install anywidget.")
        display(IFrame(_address(record), "100%", 720))
    else:
        print(f"normscope: the plots are at {_address(record)}", file=sys.stderr)
        if _has_desktop():
            # Some browsers do not return until they are closed.
            Thread(target=webbrowser.open, args=(_address(record),), daemon=True).start()
    return _address(record)
