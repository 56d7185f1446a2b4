"""What a report leaves on disk, or hands to Python: the page, the exports and the data frame."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable
from urllib.parse import quote

from gpubench.data.dataset import Dataset
from gpubench.errors import InputError, StorageError
from gpubench.report import mistakes
from gpubench.report.exports.latex import to_latex
from gpubench.report.exports.plain import to_csv, to_markdown
from gpubench.report.html import overall, page, sections
from gpubench.report.html.charts import Chart
from gpubench.report.html.document import PagePart
from gpubench.report.merge import Run, json_rows, merge
from gpubench.report.overall import Overall
from gpubench.report.table import Table
from gpubench.results import collection, store
from gpubench.results.disk import write_whole
from gpubench.results.schema import Record

if TYPE_CHECKING:
    import pandas as pd

_TABLE_WRITERS = {"csv": to_csv, "md": to_markdown, "tex": to_latex}
_FIGURE_FORMATS = ("svg", "png")
_MAX_STEM = 80


def write(record: Record, data: Dataset) -> None:
    """Write a run's report.html, and beside it the images that a later report will need."""
    if images := mistakes.encode(record, data):
        _save(record.folder / store.MISTAKES_FILE, images)
    write_page(merge([record]), record.folder / store.REPORT_FILE)


def write_page(runs: Sequence[Run], path: Path, answer: Overall | None = None) -> None:
    """One page that holds everything, with the `answer` over its data sets first."""
    _save_page(_parts(runs, answer), path)


def write_own_pages(runs: Sequence[Run]) -> None:
    """Each run's page in its folder, as if it were not merged with the others."""
    for run in runs:
        write_page([replace(run, tag="")], run.record.folder / store.REPORT_FILE)


def write_index(answer: Overall, folder: Path) -> None:
    """The page at the top of a run on several data sets, which links to those in its folders."""
    homes = (data.runs[0].record.folder.name for data in answer.data_sets)
    links = [f"{quote(home)}/{store.REPORT_FILE}" for home in homes]
    _save_page([overall.part(answer, links)], folder / store.REPORT_FILE)


def _parts(runs: Sequence[Run], answer: Overall | None) -> list[PagePart]:
    parts = sections.build(runs)
    if answer is None:
        return parts
    # The page numbers its parts from 1, and the overall answer is the first.
    return [overall.part(answer, [f"#d{at + 2}" for at in range(len(parts))]), *parts]


def _save_page(parts: Sequence[PagePart], path: Path) -> None:
    """An earlier report is replaced, since it can be made again. No other file is."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, as {path / store.REPORT_FILE}.")
    if path.exists() and not page.is_report(path):
        raise InputError(f"{path} exists and is not a gpubench report. Choose another --out.")
    _save(path, page.render(parts))


def check_export_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Choose another --export.")


def export(runs: Sequence[Run], folder: Path, answer: Overall | None = None) -> int:
    """Save every table and chart of the report in every format. Returns how many files."""
    check_export_folder(folder)
    taken: Counter[str] = Counter()
    saved = 0
    for name, asset in _assets(_parts(runs, answer)):
        # Names come from users' models and data; a file name keeps only what is safe anywhere.
        stem = re.sub(r"[^a-z0-9]+", "-", name.lower())[:_MAX_STEM].strip("-")
        taken[stem] += 1
        stem += f"_{taken[stem]}" if taken[stem] > 1 else ""
        for extension, content in _renderings(asset):
            _save(folder / f"{stem}.{extension}", content)
            saved += 1
    return saved


@runtime_checkable
class _SeveralRecords(Protocol):
    @property
    def results(self) -> Mapping[str, Record]: ...


def data_frame(
    *results: Record | _SeveralRecords | str | os.PathLike[str], metric: str | None = None
) -> pd.DataFrame:
    """A row per case of finished runs or results folders, with the columns of `--json`.

    The column `score` is in `metric`, by default the one that the runs were given.
    """
    import pandas as pd

    records: list[Record] = []
    for given in results:
        if isinstance(given, Record):
            records.append(given)
        elif isinstance(given, _SeveralRecords):
            records += given.results.values()
        else:
            records += collection.gather([Path(given)])[0]
    return pd.DataFrame(json_rows(merge(records, metric=metric)))


def _assets(parts: Sequence[PagePart]) -> Iterator[tuple[str, Table | Chart]]:
    for part in parts:
        prefix = f"{part.title}-" if len(parts) > 1 else ""
        for section in part.sections:
            for block in section.blocks:
                yield from ((prefix + asset.name, asset) for asset in block.assets())


def _renderings(asset: Table | Chart) -> list[tuple[str, bytes]]:
    if isinstance(asset, Chart):
        return [(extension, asset.render(extension)) for extension in _FIGURE_FORMATS]
    return [(extension, writer(asset).encode()) for extension, writer in _TABLE_WRITERS.items()]


def _save(path: Path, content: bytes) -> None:
    try:
        write_whole(path, content)
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}") from error
