"""Where a user's model comes from, in a form that a worker on any machine can load."""

import hashlib
import pickle
import pkgutil
import sys
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol


class ModelSource(Protocol):
    def load(self) -> Any:
        """The factory, or the model itself."""


@dataclass(frozen=True)
class Imported:
    reference: str
    """As `package.module:factory`."""

    def load(self) -> Any:
        return pkgutil.resolve_name(self.reference)


@dataclass(frozen=True)
class InFile:
    """Carries the file's code, so that an edit during a run changes nothing."""

    path: Path
    code: bytes
    attribute: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.code).hexdigest()[:12]

    def load(self) -> Any:
        # Not under the file's own name, which for `lightgbm.py` would hide the library.
        name = f"_gpubench_model_{self.digest}"
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = str(self.path)
            try:
                exec(compile(self.code, str(self.path), "exec"), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
        return attrgetter(self.attribute)(sys.modules[name])


@dataclass(frozen=True)
class Pickled:
    """An object of this Python session, by cloudpickle. Never the content of a file."""

    content: bytes

    def load(self) -> Any:
        return pickle.loads(self.content)
