"""Lines, lists and tables for the terminal, in which users' text stays text."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from operator import itemgetter

from rich import box
from rich.console import Console, JustifyMethod
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from gpubench.report import text

_RULED_HEAD = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


def print_line(console: Console, line: str, style: str = "") -> None:
    """Print `line` as it is: nothing in it is read as markup or as a control sequence."""
    console.print(Text(text.printable(line, console.encoding), style))


def print_heading(console: Console, name: str) -> None:
    """Set one of several runs or data sets apart from the one before."""
    console.print()
    print_line(console, f"== {name} ==", "bold")


def captured(show: Callable[[Console], None]) -> str:
    """What `show` prints, as plain text."""
    console = Console(color_system=None, force_jupyter=False)
    with console.capture() as printed:
        show(console)
    return printed.get().strip("\n")


def print_notes(console: Console, notes: Iterable[str]) -> None:
    """Print a list, set apart from what came before."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column()
    grid.add_column(overflow="fold")
    for note in notes:
        grid.add_row("-", Text(text.printable(note, console.encoding)))
    if grid.rows:
        console.print(Padding(grid, (1, 0, 0, 0), expand=False))


def print_table(
    console: Console,
    title: str,
    header: Sequence[str],
    lines: Iterable[Sequence[str]],
    n_labels: int = 1,
) -> None:
    """Print plain cells: `n_labels` columns of names, then figures.

    Columns without a single figure are left out. Where the width is short, the first name moves
    to a line of its own above those that share it.
    """
    cells = [[text.printable(cell, console.encoding) for cell in line] for line in lines]
    if not cells:
        return
    table = _table(header, cells, n_labels)
    unbounded = console.options.update_width(10_000)
    if n_labels > 1 and console.measure(table, options=unbounded).maximum > console.width:
        stacked = []
        for name, group in groupby(cells, key=itemgetter(0)):
            stacked.append([name, *[""] * (len(header) - 2)])
            stacked += [[f"  {line[1]}", *line[2:]] for line in group]
        table = _table([header[0], *header[2:]], stacked, n_labels - 1)
    console.print()
    print_line(console, title, "bold")
    console.print(table)


def _table(header: Sequence[str], cells: Sequence[Sequence[str]], n_labels: int) -> Table:
    shown = [i for i in range(len(header)) if {line[i] for line in cells} - {"", text.ABSENT}]
    table = Table(box=_RULED_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for i in shown:
        justify: JustifyMethod = "left" if i < n_labels else "right"
        table.add_column(Text(header[i]), justify=justify, overflow="fold")
    for line in cells:
        table.add_row(*(Text(line[i]) for i in shown))
    return table
