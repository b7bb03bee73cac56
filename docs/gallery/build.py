"""Redraws the gallery by running the command under each picture in docs/gallery.md."""

import argparse
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent
PICTURE_AND_COMMAND = re.compile(r"!\[[^\]]*\]\((gallery/[^)]+)\)\s+```sh\n(.*?)```", re.DOTALL)


def draw(program: str, command: str, more_flags: list[str], picture: Path) -> None:
    """Runs the command with a scratch folder for its results, and keeps the one picture that it draws."""
    arguments = shlex.split(command.replace("\\\n", " "))[1:]
    with tempfile.TemporaryDirectory() as results:
        arguments[arguments.index("--out") + 1] = results
        subprocess.run([program, *arguments, *more_flags], cwd=DOCS.parent, check=True)
        [drawn] = Path(results, "plots").glob(f"*{picture.suffix}")
        shutil.copyfile(drawn, picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to each command.", allow_abbrev=False)
    parser.add_argument("--program", default="normscope", help="the program's name or path")
    parser.add_argument("--only", default="", help="draw only the pictures whose file names hold this text")
    options, more_flags = parser.parse_known_args()
    program = shutil.which(options.program)
    if program is None:
        parser.error(f"{options.program} was not found; give its path as --program")
    for name, command in PICTURE_AND_COMMAND.findall((DOCS / "gallery.md").read_text(encoding="utf-8")):
        if options.only in Path(name).name:
            draw(str(Path(program).resolve()), command, more_flags, DOCS / name)


if __name__ == "__main__":
    main()
