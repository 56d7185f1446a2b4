"""Runs the examples of the README and the manual, each page in an empty folder.

A block whose first line is a comment with a file name is saved as that file. Other `sh` and
`python` blocks are run, unless a comment before them starts with "not run". After "may trip", the
status 1 of a gate is no failure.
"""

import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(
    r"(?:<!-- (not run|may trip)[^\n]*\n)?^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE
)
FILE_NAME = re.compile(r"# ([\w.]+\.\w+)\n")
INTERPRETERS = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}


def failures(page, folder):
    (folder / "benchmarks").symlink_to(ROOT / "benchmarks")
    for mark, language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if name := FILE_NAME.match(code):
            (folder / name[1]).write_text(code, encoding="utf-8")
        elif language in INTERPRETERS and mark != "not run":
            command = [*INTERPRETERS[language], code]
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            tripped = result.returncode == 1 and "Traceback" not in result.stderr
            if result.returncode and not (tripped and mark == "may trip"):
                yield f"{code}\n{result.stdout}{result.stderr}"


def has_failures(page):
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        found = list(failures(page, Path(folder)))
    print(f"{page.name}: {len(found)} failures, {time.perf_counter() - start:.0f} s", *found)
    return bool(found)


def main():
    pages = map(Path, sys.argv[1:] or [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])
    # Most of an example's time goes on starting Python, which takes only one core.
    with ThreadPoolExecutor(2) as pool:
        return any(list(pool.map(has_failures, pages)))


if __name__ == "__main__":
    sys.exit(main())
