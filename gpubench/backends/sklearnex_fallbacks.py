"""sklearnex hands what it cannot do to scikit-learn, and says so only in its log."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from gpubench.backends.sklearn_threads import Wrapper
from gpubench.protocol import Array

_CAUSE = "patching failed with cause - "
_FALLBACK = "fallback to original Scikit-learn"


class NotesFallbacks(Wrapper):
    fallback: str | None = None
    """The first fallback since the last fit began."""
    _has_predicted = False

    def fit(self, x: Array, y: Array) -> Self:
        self.fallback, self._has_predicted = None, False
        with self._listening("fit"):
            return super().fit(x, y)

    def predict(self, x: Array) -> Array:
        # Later calls take the same path, and listening would add a tenth to a row's latency.
        if self._has_predicted:
            return super().predict(x)
        self._has_predicted = True
        with self._listening("predict"):
            return super().predict(x)

    @contextmanager
    def _listening(self, call: str) -> Iterator[None]:
        logger, messages = logging.getLogger("sklearnex"), list[str]()

        def swallow(record: logging.LogRecord) -> bool:
            messages.append(record.getMessage())
            return record.levelno >= logging.WARNING

        level = logger.level
        logger.setLevel(logging.DEBUG)
        logger.addFilter(swallow)
        try:
            yield
        finally:
            logger.removeFilter(swallow)
            logger.setLevel(level)
        if self.fallback is None and any(_FALLBACK in message for message in messages):
            causes = [message.split(_CAUSE)[1] for message in messages if _CAUSE in message]
            self.fallback = ": ".join([f"{call} ran in scikit-learn", *causes[:1]])
