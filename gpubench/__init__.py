"""Benchmark SVMs, random forests and neural networks on the GPU and the CPU."""

from importlib import import_module

__version__ = "0.2.0.dev0"

# Loaded on first use, so that `import gpubench` costs no torch, numba or scikit-learn.
_MODULES = {
    "CNNClassifier": "gpubench.estimators.cnn",
    "Estimator": "gpubench.protocol",
    "MLPClassifier": "gpubench.estimators.mlp",
    "RandomForestClassifier": "gpubench.estimators.forest",
    "SVC": "gpubench.estimators.svc",
    "choose": "gpubench.api",
    "data_frame": "gpubench.report.files",
    "load": "gpubench.api",
    "make": "gpubench.api",
    "run": "gpubench.api",
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'gpubench' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
