"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad usage or input. The message names the cause and the fix; the command exits with 2."""


class UnavailableError(InputError):
    """A device or library that was asked for is absent or cannot do the job."""


class StorageError(OSError):
    """Results could not be written, as on a full disk. The command exits with 1."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest valid one."""
    choices = sorted(valid)
    folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(name.casefold(), folded, n=1)
    hint = f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")
