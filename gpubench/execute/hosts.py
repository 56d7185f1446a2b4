"""Where a case's `Bench` lives: in a process of its own, or in this one."""

import gc
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

from gpubench.errors import UnavailableError
from gpubench.execute import staging
from gpubench.execute.bench import Bench
from gpubench.execute.process import Fault, Worker
from gpubench.plan.jobs import Job, Method


class Host(Protocol):
    alive: bool

    @property
    def ask(self) -> Callable[..., Any]:
        """Calls a method of the bench by name, with the arguments of `Worker.ask`."""

    def stop(self) -> None: ...


@dataclass(frozen=True)
class Hosting:
    share: Callable[[Iterable[staging.Arrays]], AbstractContextManager[Any]]
    """Puts a group's data where its hosts can read it."""
    host: Callable[[Job, Any, Method], Host]
    is_isolated: bool
    """Whether a case is alone in its process, so that start-up and memory are its own."""


class _InThisProcess:
    """A model's error is raised with its traceback. There are no time-outs and no progress."""

    def __init__(self, job: Job, folds: Sequence[staging.Arrays], method: Method) -> None:
        self._bench, self.alive = Bench(job, folds, method), True

    def ask(self, name: str, *arguments: object, **options: Any) -> Any:
        # As in pytest-benchmark's own timing, a coverage tool must not slow what is measured.
        tracer = sys.gettrace()
        sys.settrace(None)
        try:
            return getattr(self._bench, name)(*arguments)
        except UnavailableError as error:
            raise Fault("skipped", str(error)) from None
        finally:
            sys.settrace(tracer)

    def stop(self) -> None:
        if self.alive:
            self.alive = False
            gc.unfreeze()  # A warm-up freezes the heap, for a process that lives for one case.
            self._bench.release()


def _read_only(folds: Iterable[staging.Arrays]) -> AbstractContextManager[list[staging.Arrays]]:
    """As in a worker: no trial can change the next one's data, or the caller's."""
    return nullcontext([arrays.protected() for arrays in folds])


OWN_PROCESSES = Hosting(staging.staged, Worker, is_isolated=True)
THIS_PROCESS = Hosting(_read_only, _InThisProcess, is_isolated=False)
