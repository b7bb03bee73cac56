"""The wheel works away from the checkout."""

import os
import subprocess
import sys
import tomllib
import zipfile

from support import ROOT

USE = """
import pathlib, torch, urllib.request, normscope
assert pathlib.Path(normscope.__file__).is_relative_to(pathlib.Path.cwd())
with normscope.watch(torch.nn.BatchNorm1d(3), torch.randn(8, 3), "runs/a", every=1) as scope:
    assert scope.step()["esm_relative/BatchNorm1d"] > 0
    assert b"<norm-scope" in urllib.request.build_opener(urllib.request.ProxyHandler({})).open(scope.show()).read()
"""


def test_the_wheel_holds_the_command_and_the_app(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, ROOT], check=True)
    [wheel] = tmp_path.glob("*.whl")
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
    assert wheel.name.startswith(f"normscope-{version}-py3-none-") and "any" not in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        assert {"normscope/py.typed", "normscope/widget.js"} <= set(archive.namelist())
        lines = archive.read(f"normscope-{version}.dist-info/METADATA").decode().splitlines()
    assert [line for line in lines if line.startswith("Requires-Dist") and "extra" not in line] == [
        "Requires-Dist: torch>=2.6"
    ]

    prefix = tmp_path / "prefix"
    subprocess.run(
        [*pip, "install", "--no-deps", "--no-index", "--ignore-installed", "--prefix", prefix, wheel], check=True
    )
    [package] = prefix.rglob("normscope/__init__.py")
    unset = ("NORMSCOPE", "NORMSCOPE_WEB", "DISPLAY", "WAYLAND_DISPLAY")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    environment |= {"PYTHONPATH": str(package.parents[1]), "BROWSER": "true"}
    subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, env=environment, check=True)
    [command] = prefix.glob("*/normscope*")
    assert version in subprocess.run([command, "--version"], check=True, capture_output=True, text=True).stdout
