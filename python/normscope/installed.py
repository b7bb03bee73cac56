"""Finds the `normscope` command and the web app, which the wheel installs."""

import os
from importlib import metadata
from pathlib import Path

PACKAGE = Path(__file__).parent
COMMAND = "normscope.exe" if os.name == "nt" else "normscope"


def executable() -> Path:
    if named := os.environ.get("NORMSCOPE"):
        if not Path(named).is_file():
            raise FileNotFoundError(f"NORMSCOPE is set to {named}, which is not a file")
        return Path(named).absolute()
    distributions = metadata.distributions(name="normscope", path=[str(PACKAGE.parent)])
    listed = [Path(str(file.locate())) for found in distributions for file in found.files or [] if file.name == COMMAND]
    # `pip install --target` puts it beside the package, and lists it elsewhere.
    for path in [PACKAGE.parent / "bin" / COMMAND, *listed]:
        if path.is_file():
            return path
    raise FileNotFoundError("the `normscope` command is missing: install the wheel, or set NORMSCOPE to its path")


def web_files() -> dict[str, Path]:
    """The web app's files, by name."""
    folder = Path(os.environ.get("NORMSCOPE_WEB") or PACKAGE / "web")
    if not (folder / "index.html").is_file():
        raise FileNotFoundError(
            f"the web app is not in {folder}: install the wheel, or set NORMSCOPE_WEB to its folder"
        )
    return {path.name: path.absolute() for path in folder.iterdir() if path.suffix in (".html", ".js", ".wasm")}
