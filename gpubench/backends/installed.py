"""Whether a library is installed and recent enough, without importing it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version


def missing(library: str, packages: Sequence[str], oldest: tuple[int, int]) -> str | None:
    """What is wrong, or None. `packages` are the names that the library is distributed under."""
    for package in packages:
        with suppress(PackageNotFoundError):
            installed = version(package)
            if tuple(map(int, re.findall(r"\d+", installed)[:2])) >= oldest:
                return None
            return f"{library} {installed} is older than {oldest[0]}.{oldest[1]}"
    return f"{library} is not installed"


def advice(extra: str) -> str:
    return f'install it with `pip install "gpubench[{extra}]"`'
