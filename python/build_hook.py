"""Puts the `normscope` command and the web app in the wheel. NORMSCOPE and NORMSCOPE_WEB name ones already built."""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

COMMAND = "normscope.exe" if os.name == "nt" else "normscope"


class BuildHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        target = root / os.environ.get("CARGO_TARGET_DIR", "target")
        command = self.built("NORMSCOPE", target / "release" / COMMAND, "build", "--release", "--locked")
        web = self.built("NORMSCOPE_WEB", root / "dist", "xtask", "dist")
        for needed in (command, web / "index.html"):
            if not needed.is_file():
                raise FileNotFoundError(f"the wheel needs {needed}, which does not exist")
        build_data["shared_scripts"][str(command)] = COMMAND
        for file in web.iterdir():
            if file.suffix in (".html", ".js", ".wasm"):
                build_data["force_include"][str(file)] = f"normscope/web/{file.name}"
        # The command is native, but it is tied to no version of Python. A universal Python does not make it universal.
        system = f"macosx-11.0-{platform.machine()}" if sys.platform == "darwin" else sysconfig.get_platform()
        build_data.update(pure_python=False, tag="py3-none-" + system.replace("-", "_").replace(".", "_"))

    def built(self, variable: str, result: Path, *task: str) -> Path:
        if named := os.environ.get(variable):
            return Path(named).absolute()
        cargo = shutil.which("cargo")
        if cargo is None:
            raise RuntimeError("building normscope needs Rust's `cargo`: install it with rustup, or install a wheel")
        subprocess.run([cargo, *task], cwd=self.root, check=True)
        return result
