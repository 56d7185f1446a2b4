import csv
import io

import pytest
from markdown_it import MarkdownIt

from gpubench.report.exports.plain import to_csv, to_markdown
from gpubench.report.table import Column, Table

TIME = Column("Fit", "{:.1f} s".format, "s")


def named(name):
    return Table("t", [Column("Case"), TIME], [[name, -1.25]])


def parsed(table):
    return list(csv.reader(io.StringIO(to_csv(table))))


def test_csv_keeps_full_numbers_and_gives_an_interval_two_columns():
    table = Table("t", [Column("Case"), TIME], [['a, "b"', (1 / 3, 2.0)], ["c", None]])
    assert parsed(table) == [
        ["Case", "Fit (s) low", "Fit (s) high"],
        ['a, "b"', repr(1 / 3), "2.0"],
        ["c", "", ""],
    ]


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_a_name_is_never_a_spreadsheet_formula_but_a_negative_number_stays_one(name):
    text, number = parsed(named(name))[1]
    assert text.startswith("'")
    assert float(number) == -1.25


@pytest.mark.parametrize(
    "name", ["a|b", "<b>x</b>", "*a* _b_ `c` ~~d~~", "![a](b)", "&amp;", "ends in \\", "\\|"]
)
def test_a_markdown_parser_reads_a_name_back_as_plain_text(name):
    tokens = MarkdownIt("js-default", {"html": True}).parse(to_markdown(named(name)))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert [[(part.type, part.content) for part in cell] for cell in cells[2:]] == [
        [("text", name)],
        [("text", "-1.2 s")],
    ]


def test_a_column_of_zeros_is_not_empty():
    table = Table("t", [Column("A"), Column("B"), TIME], [["", None, 0.0]])
    assert table.without_empty_columns().columns == [TIME]
