"""What our four estimators share: checking input, encoding labels and choosing the device."""

import sys
from collections.abc import Callable
from functools import cache
from numbers import Integral
from typing import Any, ClassVar, TypeAlias, TypeVar

import joblib
import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_sample_weight,
    assert_all_finite,
    check_consistent_length,
    check_is_fitted,
    validate_data,
)

from gpubench import devices
from gpubench.engines.finite import all_finite
from gpubench.errors import InputError, UnavailableError
from gpubench.protocol import Array

Rows: TypeAlias = Any
"""A C-contiguous float matrix: a NumPy array, or a CUDA tensor if the input was on the GPU."""
Predictor = TypeVar("Predictor")

_FEW_VALUES = 1 << 16
_BATCH_VALUES = 1 << 23
_FEWEST_IN_BATCH = 16
_usable_cores = cache(devices.usable_cores)


def shared_constraints(*supported_devices: str) -> dict[str, list[Any]]:
    """scikit-learn's constraints for the parameters that all our estimators have."""
    return {
        "device": [StrOptions(set(supported_devices))],
        "n_jobs": [
            Interval(Integral, None, -1, closed="right"),
            Interval(Integral, 1, None, closed="left"),
            None,
        ],
        "random_state": ["random_state"],
    }


def in_batches(answer: Callable[[Rows], Array], rows: Rows, values_a_row: int) -> Array:
    """`answer(rows)`, on few enough rows at a time that its temporaries stay small."""
    size = max(_FEWEST_IN_BATCH, _BATCH_VALUES // values_a_row)
    if len(rows) <= size:
        return answer(rows)
    return np.concatenate([answer(rows[at : at + size]) for at in range(0, len(rows), size)])


def _as_tensor(array: Any) -> Any:
    """A tensor or CuPy array as a tensor on the same memory; None for anything else."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if cupy and isinstance(array, cupy.ndarray):
        from torch.utils.dlpack import from_dlpack

        return from_dlpack(array)
    return array.detach() if torch and isinstance(array, torch.Tensor) else None


def _on_host(array: Any) -> Any:
    tensor = _as_tensor(array)
    return array if tensor is None else tensor.cpu().numpy()


class _Predictors(dict[Any, Any]):
    """Pickles empty: a predictor fits this machine's registers, or sits on its card."""

    def __reduce__(self) -> tuple[type["_Predictors"], tuple[()]]:
        return _Predictors, ()


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The base of an estimator with the parameters `device` and `n_jobs`."""

    _dtypes: ClassVar[tuple[str, ...]] = ("float32",)
    """The dtypes that the engine takes. Other input is cast to the first."""
    _model_name: ClassVar[str]
    """The attribute that holds the fitted model."""
    _needs_triton: ClassVar[bool] = False
    """Whether the CUDA engine cannot do without its Triton kernels."""

    device: str
    n_jobs: int | None

    @property
    def _threads(self) -> int:
        if self.n_jobs is not None and self.n_jobs < 0:
            return max(1, _usable_cores() + 1 + self.n_jobs)
        return int(joblib.effective_n_jobs(self.n_jobs))

    @property
    def _predict_device(self) -> str:
        """A fitted model is host arrays, so one from a GPU still predicts where there is none."""
        return "cpu" if devices.unavailable(self.device) or self._no_kernels() else self.device

    def _no_kernels(self) -> str | None:
        needed = self._needs_triton and self.device == "cuda"
        return devices.kernels_unavailable() if needed else None

    def _training_set(self, x: Any, y: Any) -> tuple[Rows, Array]:
        """Check the parameters and the data, set `classes_`, and give rows and int32 labels."""
        # A fit that fails must not leave an old model beside new classes.
        self.__dict__.pop(self._model_name, None)
        self._predictors = _Predictors()
        self._validate_params()
        devices.require(self.device)
        if reason := self._no_kernels():
            raise UnavailableError(f"{type(self).__name__} cannot run on this GPU: {reason}.")
        # In this order, since validating y alone forgets the names of x's columns.
        y = validate_data(self, y=_on_host(y))
        rows = self._rows(x, self.device, reset=True)
        check_consistent_length(rows, y)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError(f"y holds one class, {classes[0]}; a classifier needs at least two.")
        self.classes_ = classes
        return rows, labels.astype(np.int32)

    def __sklearn_is_fitted__(self) -> bool:
        return self._model_name in vars(self)

    def _predictor(self, kind: Callable[[Any], Predictor]) -> Predictor:
        """An engine's own form of the fitted model, made once for all its predictions."""
        if kind not in self._predictors:
            self._predictors[kind] = kind(getattr(self, self._model_name))
        predictor: Predictor = self._predictors[kind]
        return predictor

    def _test_rows(self, x: Any) -> Rows:
        if self._is_plain(x) and x.size <= _FEW_VALUES and np.isfinite(x).all():
            return x
        check_is_fitted(self)
        return self._rows(x, self._predict_device, reset=False)

    def _is_plain(self, x: Any) -> bool:
        """Whether `x` needs no check but for NaN. scikit-learn's outlast a row's prediction."""
        fitted = vars(self)
        return (
            type(x) is np.ndarray
            and x.shape[1:] == (fitted.get("n_features_in_"),)
            and x.dtype in self._dtypes
            and x.flags.c_contiguous
            and len(x) > 0
            and "feature_names_in_" not in fitted
            and self.__sklearn_is_fitted__()
        )

    def _rows(self, x: Any, device: str, reset: bool) -> Rows:
        tensor = _as_tensor(x)
        if tensor is None or not (tensor.is_cuda and device == "cuda"):
            dtypes = [np.dtype(name) for name in self._dtypes]
            options = {"dtype": dtypes, "order": "C", "ensure_all_finite": False}
            rows = validate_data(self, _on_host(x), reset=reset, **options)
            # scikit-learn's scan words the error, but takes a tenth of a small network's fit.
            if not get_config()["assume_finite"] and not all_finite(rows, self._threads):
                assert_all_finite(rows, input_name="X", estimator_name=type(self).__name__)
            return rows
        return self._device_rows(tensor, reset)

    def _device_rows(self, tensor: Any, reset: bool) -> Rows:
        import torch

        if tensor.ndim != 2 or tensor.numel() == 0 or tensor.is_complex():
            shape = tuple(tensor.shape)
            raise InputError(f"X must be a real matrix with rows, not {tensor.dtype} of {shape}.")
        validate_data(self, tensor, reset=reset, skip_check_array=True)
        dtypes = [getattr(torch, name) for name in self._dtypes]
        rows = tensor.to(tensor.dtype if tensor.dtype in dtypes else dtypes[0]).contiguous()
        if not torch.isfinite(rows).all():
            raise InputError("Input X contains NaN or infinity.")
        return rows

    @staticmethod
    def _sample_weights(sample_weight: Any, labels: Array) -> Array:
        """float64, one a row, not negative and not all zero."""
        weights: Array = _check_sample_weight(_on_host(sample_weight), labels, dtype=np.float64)
        if weights.min() < 0:
            raise InputError("sample_weight holds a negative value.")
        if not weights.any():
            raise InputError("Sample weights must contain at least one non-zero number.")
        return weights
