"""Named columns, whether from a text file, a spreadsheet, Parquet or a data frame."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpubench.data.tables.column import SourceColumn
from gpubench.data.wording import Locate, fold
from gpubench.errors import InputError

LABEL_NAMES = ("label", "labels", "class", "target")


@dataclass(frozen=True, eq=False)
class SourceTable:
    origin: str
    names: Sequence[str]
    """A column without a name is called by its number, from 1."""
    columns: Sequence[SourceColumn]
    locate: Locate
    has_header: bool = True
    is_header_guessed: bool = False
    index: frozenset[int] = frozenset()
    """The columns that the source marks as row names."""
    notes: tuple[str, ...] = ()
    label: int | None = None
    """The column that holds the labels which were given beside a data frame."""
    usual_label: int | None = None
    """The column that the source itself offers as the label."""
    evident_decimal: str | None = None
    """The decimal mark that the reader has seen in cells which could have no other."""
    usual_decimal: str | None = "."
    """What the format implies, if no cell shows the decimal mark."""

    def __post_init__(self) -> None:
        seen = set()
        for name in self.names:
            if name in seen:
                raise InputError(f"{self.origin} has two columns named {name!r}. Rename one.")
            seen.add(name)

    @property
    def rows(self) -> int:
        return len(self.columns[0])

    def find(self, name: str) -> int | None:
        """The column of this name or, failing that, the only one that differs just in case."""
        if name in self.names:
            return self.names.index(name)
        alike = [at for at, other in enumerate(self.names) if fold(other) == fold(name)]
        return alike[0] if len(alike) == 1 else None

    def place(self, row: int, at: int) -> str:
        """Where a cell is, for a message."""
        return f"{self.locate(row)}, column {self.names[at]!r}"

    def header_hint(self, row: int) -> str:
        """An odd cell in the first row may be a name, in a header that looks like data."""
        doubtful = row == 0 and self.is_header_guessed and not self.has_header
        return " If that line is the header, say --header." if doubtful else ""
