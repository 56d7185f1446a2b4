"""What the doctor found, for a terminal."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from gpubench.report.terminal.printing import print_line
from gpubench.report.text import printable

_STYLES = {"": "", "ok": "green", "no": "yellow", "FAILED": "red"}


@dataclass(frozen=True)
class Finding:
    subject: str
    status: Literal["", "ok", "no", "FAILED"]
    detail: str


def print_findings(console: Console, title: str, findings: Iterable[Finding]) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for finding in findings:
        subject, detail = (
            printable(t, console.encoding) for t in (finding.subject, finding.detail)
        )
        grid.add_row(Text(subject), Text(finding.status, _STYLES[finding.status]), Text(detail))
    print_line(console, title, "bold")
    console.print(Padding(grid, (0, 0, 1, 2), expand=False))
