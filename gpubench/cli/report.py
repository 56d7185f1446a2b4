"""`gpubench report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gpubench.cli import options, output

Folders = Annotated[
    list[Path], Argument(metavar="DIR..", help="Results folders. Several are merged into one page.")
]
Page = Annotated[
    Path | None,
    Option(
        "--out",
        metavar="FILE",
        help="Where to write the page. [default: DIR/report.html, or for several folders "
        "merged-report.html]",
    ),
]
Export = Annotated[
    Path | None,
    Option(
        "--export",
        metavar="DIR",
        help="Also save each table as CSV, Markdown and LaTeX, and each figure as SVG and PNG, "
        "in this new or empty folder.",
    ),
]
Thumbnails = Annotated[
    bool,
    Option(
        "--thumbnails",
        help="Show the test images that a folder holds, even if its run did not ask for them.",
    ),
]


def report(
    folders: Folders,
    out: Page = None,
    export: Export = None,
    metric: options.StoredMetric = None,
    thumbnails: Thumbnails = False,
    as_json: options.Json = False,
) -> None:
    """Show stored results again, and write them up as one HTML page."""
    from rich.console import Console

    from gpubench.report import files, merge, mistakes
    from gpubench.report.terminal import printing, study
    from gpubench.results import store

    runs = merge.merge([store.read(folder) for folder in folders], thumbnails, metric)
    if export:
        files.check_export_folder(export)
    if as_json:
        output.print_json(merge.json_rows(runs))
    else:
        console = Console()
        for run in runs:
            if run.tag:
                console.print()
                printing.print_line(console, f"== {run.tag} ==", "bold")
            study.print_run(run, console)

    messages = Console(stderr=True, soft_wrap=True)
    for notice in filter(None, (mistakes.notice(run.record, thumbnails) for run in runs)):
        printing.print_line(messages, notice)
    if export:
        count = files.export(runs, export)
        printing.print_line(messages, f"Exported {count:,} files to {export}")
    page = out or (folders[0] / store.REPORT_FILE if len(runs) == 1 else Path("merged-report.html"))
    files.write_page(runs, page)
    printing.print_line(messages, f"The report is {page}")
