"""`gpubench report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gpubench.cli import options, output

Folders = Annotated[
    list[Path],
    Argument(
        metavar="DIR..",
        help="Results folders. Several are merged into one page, which ranks the models over "
        "their data sets.",
    ),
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
    from gpubench.report.overall import overall
    from gpubench.report.terminal import printing, study
    from gpubench.report.terminal.overall import print_overall
    from gpubench.results import collection, store

    records, errors = collection.gather(folders)
    runs = merge.merge(records, thumbnails, metric)
    is_one_run = len({folder.resolve() for folder in folders}) == 1
    has_index = is_one_run and collection.is_collection(folders[0])
    several = has_index or errors or len(merge.by_data(runs)) > 1
    answer = overall(runs, errors) if several else None
    messages = Console(stderr=True, soft_wrap=True)
    if export:
        files.check_export_folder(export)
    if as_json:
        output.print_json(merge.json_rows(runs))
        for name, error in errors.items():
            printing.print_line(messages, f"{name} has no results. {error}")
    else:
        console = Console()
        for run in runs:
            if run.tag:
                printing.print_heading(console, run.tag)
            study.print_run(run, console)
        if answer:
            print_overall(answer, console)

    for notice in filter(None, (mistakes.notice(run.record, thumbnails) for run in runs)):
        printing.print_line(messages, notice)
    if export:
        count = files.export(runs, export, answer)
        printing.print_line(messages, f"Exported {count:,} files to {export}")
    page = out or (folders[0] / store.REPORT_FILE if is_one_run else Path("merged-report.html"))
    if answer and has_index and not out:
        files.write_own_pages(runs)
        files.write_index(answer, folders[0])
    else:
        files.write_page(runs, page, answer)
    printing.print_line(messages, f"The report is {page}")
