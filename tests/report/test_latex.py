"""Exported LaTeX: what it says, and that it fits an A4 article."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from gpubench.report.exports.latex import MAX_LINES, escaped, to_latex
from gpubench.report.exports.latex_layout import COLUMN_GAP, panels, width
from gpubench.report.html import sections
from gpubench.report.merge import merge
from gpubench.report.table import Column, Table
from tests.paper.studies import reproduction, six
from tests.report import examples

A4_ARTICLE_EMS = 345 / 8.5
"""The line of a 10 pt article, over the em of its footnote font."""


def tables(*records):
    (part,) = sections.build(merge(records))
    blocks = (block for section in part.sections for block in section.blocks)
    return [asset for block in blocks for asset in block.assets() if isinstance(asset, Table)]


@pytest.fixture(scope="module")
def every_table():
    merged = (examples.whole_study(Path(name)) for name in ("20260104-140100", "server"))
    return [
        *tables(*merged),
        *tables(examples.large_sweep(Path("sweep"))),
        *tables(examples.long_names(Path("names"))),
    ]


def test_each_special_character_is_escaped():
    assert escaped("[a]_1 & 5% \\input{x}\n$#^~<|>") == (
        r"{[}a]\_1 \& 5\% \textbackslash{}input\{x\} \$\#\textasciicircum{}\textasciitilde{}"
        r"\textless{}\textbar{}\textgreater{}"
    )


def test_no_dash_or_curled_quote_is_formed_from_a_name():
    assert escaped("""--set "a" b's !`""") == (
        r'-{}-set \texttt{"}a\texttt{"} b\textquotesingle{}s !\textasciigrave{}'
    )


def test_a_small_table_is_one_tabular_of_escaped_cells():
    latex = to_latex(Table("t", [Column("Case"), Column("Fit", str)], [["a_b", -1.25]]))
    assert latex.count(r"\begin{tabular}") == 1
    assert r"a\_b & -1.25 \tabularnewline" in latex


def test_a_wide_and_long_table_keeps_every_figure_beside_its_name():
    columns = [Column("Case"), *(Column(f"c{at}", str) for at in range(12))]
    rows = [[f"case {row}", *range(10**6 + 12 * row, 10**6 + 12 * row + 12)] for row in range(100)]
    latex, found = to_latex(Table("t", columns, rows)), {}
    for name, figures in re.findall(r"^(case \d+) & (.*) \\tabularnewline", latex, re.MULTILINE):
        found.setdefault(name, []).extend(map(int, figures.split(" & ")))
    assert [[name, *figures] for name, figures in found.items()] == rows
    assert max(part.count("\ncase") for part in latex.split(r"\toprule")) == MAX_LINES


def test_a_cell_longer_than_a_page_goes_on_in_the_next_tabular():
    words = [f"word{number}" for number in range(1000)]
    latex = to_latex(Table("t", [Column("Model"), Column("Parameters")], [["m", " ".join(words)]]))
    assert re.findall(r"word\d+", latex) == words
    assert latex.count(r"\toprule") > 2


def test_the_columns_of_every_table_add_up_to_no_more_than_the_line(every_table):
    for table in every_table:
        for widths in panels(table):
            assert sum(widths.values()) + COLUMN_GAP * (len(widths) - 1) <= A4_ARTICLE_EMS
            figures = [at for at in widths if table.columns[at].number]
            assert all(width(row[at]) <= widths[at] for row in table.texts() for at in figures)


def complaints(body, folder, points=10):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex and booktabs")
    (folder / "article.tex").write_text(
        rf"\documentclass[a4paper,{points}pt]{{article}}\usepackage{{booktabs}}"
        rf"\begin{{document}}{body}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "article.tex"]
    log = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    assert "Output written" in log
    return re.findall(r"^!.*|Overfull.*|Float too large.*", log, re.MULTILINE)


@pytest.mark.parametrize("points", [10, 11, 12])
def test_tex_sets_every_table_within_the_page(every_table, tmp_path, points):
    assert complaints("\n".join(map(to_latex, every_table)), tmp_path, points) == []


def test_each_table_of_the_papers_run_fits_a_float(tmp_path):
    floats = (
        rf"\begin{{table}}\centering\caption{{A caption}}{to_latex(table)}\end{{table}}"
        for table in tables(reproduction(*six()))
    )
    assert complaints("\n".join(floats), tmp_path) == []
