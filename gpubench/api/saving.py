"""Fits the chosen model on all the rows, and saves it as a pipeline that takes raw ones."""

import io
import os
import pickle
from pathlib import Path
from typing import Any

from gpubench.analysis.summary import Row
from gpubench.backends import registry
from gpubench.backends.base import ModelSpec
from gpubench.data.dataset import Dataset, InputForm
from gpubench.data.preparation import Preparation
from gpubench.errors import InputError, StorageError
from gpubench.families import registry as families
from gpubench.plan import cases
from gpubench.plan.spec import RunSpec
from gpubench.results.disk import write_whole


def check_target(path: Path) -> None:
    """Call it before the run, which takes minutes."""
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and is never overwritten. Choose another --save.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write in {folder}. Choose another --save.")


def save(best: Row, run: RunSpec, data: Dataset, path: Path) -> None:
    import joblib

    content = io.BytesIO()
    try:
        joblib.dump(refitted(best, run, data), content)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(f"The best model, {best.name}, cannot be saved: {error}") from error
    check_target(path)
    try:
        write_whole(path, content.getvalue())
    except OSError as error:
        raise StorageError(f"Cannot write {path}: {error.strerror}") from error


def refitted(best: Row, run: RunSpec, data: Dataset) -> Any:
    from sklearn.pipeline import Pipeline

    from gpubench.estimators.pipeline import PreparedRows, WithOwnLabels

    assert data.unsplit is not None
    case, part = best.case, data.unsplit.part.take(slice(None))
    models = (variant.model for variant in cases.for_data(run.variants, data))
    own = next(model.backend for model in models if model.recipe.name == case.model)
    backend = own or registry.get(case.backend)
    form = backend.form or families.family(case.family).form
    preparation = Preparation.fit(part, data.unsplit.scale, is_image=data.image_shape is not None)
    first: Any = PreparedRows(preparation, as_codes=form is InputForm.CODES)
    if form is InputForm.FRAME and part.raw:
        first, x = "passthrough", part.raw.frame()
    else:
        x = preparation.prepared(part.x, part.schema)
        x = preparation.with_codes(x) if first.as_codes else x

    params = {**case.params, **(best.tuned["params"] if best.tuned else {})}
    # The run may have been on a cluster, with a GPU that this machine lacks.
    device = "cpu" if registry.unavailable(backend, case.family, case.device) else case.device
    categorical = preparation.categorical if form is InputForm.CODES else ()
    model = backend.make(
        ModelSpec(case.family, params, device, case.seed, case.threads, categorical)
    )
    labels = part.y.values
    if part.y.names.tolist() == ["False", "True"]:  # As pandas reads them.
        labels = labels == "True"
    return Pipeline([("prepare", first), ("model", WithOwnLabels(model).fit(x, labels))])
