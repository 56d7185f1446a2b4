"""Tells apart what a user may give as a model: an estimator, a torch module or a factory."""

import copy
import inspect
import sys
from typing import Any, Protocol, runtime_checkable

from gpubench.protocol import Estimator


@runtime_checkable
class Configurable(Protocol):
    """An estimator with scikit-learn's parameters."""

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...

    def set_params(self, **params: Any) -> Any: ...


def is_module(candidate: object) -> bool:
    """A torch module that leaves its training to us."""
    torch = sys.modules.get("torch")
    if torch is None or isinstance(candidate, Estimator):
        return False
    return isinstance(candidate, torch.nn.Module)


def is_model(candidate: object) -> bool:
    return not inspect.isclass(candidate) and (
        isinstance(candidate, Estimator) or is_module(candidate)
    )


def factory_parameters(target: Any) -> set[str]:
    """The keywords that `target` takes by name; none if it is a model already."""
    if is_model(target):
        return set()
    return {
        p.name for p in signature_of(target) if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
    }


def signature_of(factory: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(factory).parameters.values())


def unfitted_copy(model: Any) -> Any:
    if not isinstance(model, Configurable):
        return copy.deepcopy(model)
    from sklearn.base import clone

    unfitted = clone(model)
    if "takes_frame" in getattr(model, "__dict__", ()):  # A clone keeps only parameters.
        unfitted.takes_frame = vars(model)["takes_frame"]
    return unfitted
