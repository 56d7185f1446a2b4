"""A data set, split and scaled, as every back end receives it."""

from dataclasses import dataclass

from gpubench.protocol import Array


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    x_train: Array
    """float32, C order, (rows, features). Images are flattened from (height, width, channels)."""
    y_train: Array
    """The labels as given: integers or text."""
    x_test: Array
    y_test: Array
    image_shape: tuple[int, int, int] | None = None
    """(height, width, channels), or None where the rows are not images."""
    notes: tuple[str, ...] = ()
    """What was read and how it was scaled, for the user to see before training."""
