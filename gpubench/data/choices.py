"""What a user may say about a table, to overrule what would be found out."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

from gpubench.errors import InputError, unknown

DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("dmy", "mdy")
DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class TableChoices:
    """The keywords of `load` that apply to tables alone. None or empty means not given."""

    label: str | None = None
    group: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    date_order: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        delimiter = self.delimiter
        if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n\0'):
            raise InputError(
                f"--delimiter is one ASCII character, or tab or space, not {delimiter!r}."
            )
        if self.decimal not in (None, *DECIMAL_MARKS):
            raise InputError(f"--decimal is '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, *DATE_ORDERS):
            raise unknown("date order", str(self.date_order), DATE_ORDERS)
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)  # Refuses `zip` and `hex` too.
        except LookupError:
            raise InputError(
                f"--encoding takes a name such as utf-8, cp1251 or gbk, not {self.encoding!r}."
            ) from None

    @property
    def column_names(self) -> list[str]:
        """The columns that any option names, by name or by number."""
        names = (self.label, self.group, *self.drop, *self.keep, *self.categorical)
        return [name for name in names if name]

    @property
    def given(self) -> list[str]:
        """The options that have a value, as the command spells them."""
        names = [name for name, value in vars(self).items() if value not in (None, ())]
        return [f"--{name.replace('_', '-')}" for name in names]
