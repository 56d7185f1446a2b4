"""Data sets of openml.org, through scikit-learn's fetcher and its cache."""

import warnings
from dataclasses import replace
from http.client import HTTPException

from sklearn.datasets import fetch_openml

from gpubench.data.part import Part
from gpubench.data.readers.arrays import from_arrays
from gpubench.data.readers.frames import from_frame
from gpubench.data.readers.named import cache_folder
from gpubench.data.tables.table import SourceTable
from gpubench.errors import InputError


def read_openml(name: str) -> SourceTable | Part:
    """`name` is `openml:NAME_OR_ID`."""
    key = name.partition(":")[2].strip()
    if not key:
        raise InputError("Give OpenML's name or number for the data, as openml:credit-g.")
    wanted = {"data_id": int(key)} if key.isdecimal() else {"name": key}
    try:
        # It warns of retries and of other versions. The error or the note below says as much.
        with warnings.catch_warnings(action="ignore"):
            # Its other parser fails on categories that are numbers, with pandas 3.1.
            found = fetch_openml(
                **wanted, data_home=str(cache_folder()), n_retries=1, parser="liac-arff"
            )
    except (OSError, HTTPException) as error:
        raise InputError(
            f"Cannot fetch {name} ({error}). Without a network, download its ARFF file from "
            "openml.org elsewhere, and give that to --data."
        ) from error
    except ValueError as error:
        raise InputError(f"Cannot fetch {name}: {error}") from error
    about = found.details
    note = f"OpenML's {about['name']!r}, version {about['version']}: openml:{about['id']}."
    if found.frame is None:  # Its rows are sparse.
        return replace(from_arrays(found.data, found.target, name), notes=(note,))
    table = from_frame(found.frame, name)
    label = table.find(found.target_names[0]) if len(found.target_names) == 1 else None
    return replace(table, notes=(*table.notes, note), usual_label=label)
