"""Weka's ARFF, dense or sparse, read by liac-arff."""

import re
from dataclasses import replace

import arff
import pandas as pd

from gpubench.data import limits
from gpubench.data.readers.dialect import as_utf8
from gpubench.data.readers.frames import from_frame
from gpubench.data.tables.table import LABEL_NAMES, SourceTable
from gpubench.data.wording import fold
from gpubench.errors import InputError

_ATTRIBUTE = r"""(?im)^\s*?@attribute\s+("[^"\n]*"|'[^'\n]*'|\S+)[ \t]+"""
# The library knows no dates, and cuts the fraction off an `integer`, which Weka keeps.
_RETYPED = {"date": "string", "integer": "numeric", "real": "numeric"}


def read_arff(content: bytes, origin: str, encoding: str | None) -> SourceTable:
    content, notes = as_utf8(content, origin, encoding)
    text = content.decode().replace("\r\n", "\n").replace("\r", "\n")
    for stated, read in _RETYPED.items():
        text = re.sub(rf"{_ATTRIBUTE}{stated}\b.*$", rf"@attribute \1 {read}", text)
    limits.check_shape(4 * text.count("\n"), len(re.findall(_ATTRIBUTE, text)), origin)
    try:
        relation = arff.loads(text)
    except (arff.ArffException, ValueError) as error:
        raise InputError(f"Cannot read {origin} as ARFF: {error}") from error
    names = [name for name, _ in relation["attributes"]]
    types = {
        name: "category" if isinstance(kind, list) else "string" if kind == "STRING" else float
        for name, kind in relation["attributes"]
    }
    table = from_frame(pd.DataFrame(relation["data"], columns=names).astype(types), origin)
    # By Weka's custom the class is the last attribute.
    is_last = types[names[-1]] == "category" and not any(fold(n) in LABEL_NAMES for n in names[:-1])
    return replace(table, notes=tuple(notes), usual_label=len(names) - 1 if is_last else None)
