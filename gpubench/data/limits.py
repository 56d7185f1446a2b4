"""How much input is accepted. Each check runs before the work that it guards."""

from pathlib import Path

from gpubench import devices
from gpubench.errors import InputError

GIB = 2**30
MAX_BYTES = 64 * GIB
"""Of a file, of its unpacked content, and of the features as float32."""
MAX_FEATURES = 1_000_000
MAX_CLASSES = 10_000
_SURELY_FITS = 2**26


def check_bytes(size: int, what: str) -> None:
    """Refuse what is past the limit, or could not fit in memory."""
    if size <= min(MAX_BYTES, _SURELY_FITS):
        return
    memory = devices.usable_memory()
    if size > min(MAX_BYTES, memory):
        bound = "the limit" if memory >= MAX_BYTES else "the memory that this process may use"
        raise InputError(
            f"{what} takes {size / GIB:,.1f} GiB, and {bound} is "
            f"{min(MAX_BYTES, memory) / GIB:,.1f} GiB. Use a part of the data."
        )


def check_file(path: Path) -> None:
    size = path.stat().st_size
    if size == 0:
        raise InputError(f"{path} is empty.")
    check_bytes(size, str(path))


def check_shape(rows: int, features: int, origin: str) -> None:
    if features > MAX_FEATURES:
        raise InputError(f"{origin} has {features:,} features; the limit is {MAX_FEATURES:,}.")
    check_bytes(4 * rows * features, f"{origin}, as {rows:,} rows of {features:,} features,")
