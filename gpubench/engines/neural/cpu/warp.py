"""Reads a training image through its random warp."""

import numpy as np

from gpubench.engines.jit import routine, step
from gpubench.protocol import Array

NO_WARPS = np.empty((0, 2, 3), np.float32)


@step
def _neighbours(place: float, size: int) -> tuple[int, int, float, float]:
    """The two pixels around a place on an axis, and their weights, which are 0 off the image."""
    place = min(max(place, -1.0), size)
    high = int(place + 1)  # Not negative, so this rounds down.
    share = place + 1 - high
    low_weight, high_weight = (1 - share) * (0 < high <= size), share * (high < size)
    return min(max(high - 1, 0), size - 1), min(high, size - 1), low_weight, high_weight


@routine
def warp_row(
    image: Array, matrix: Array, shape: tuple[int, int, int], scratch: Array, target: int
) -> None:
    """Write the flat `image` to the input buffer, sampled bilinearly where `matrix` says."""
    height, width, channels = shape
    for row in range(height):
        x, y = 1 / width - 1, (2 * row + 1) / height - 1
        across = ((matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] + 1) * width - 1) / 2
        down = ((matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] + 1) * height - 1) / 2
        step_across, step_down = matrix[0, 0] * 1.0, matrix[1, 0] * height / width
        for channel in range(channels):
            for column in range(width):
                left, right, on_left, on_right = _neighbours(across + column * step_across, width)
                top, bottom, on_top, on_bottom = _neighbours(down + column * step_down, height)
                upper = on_left * image[np.uint64((top * width + left) * channels + channel)]
                upper += on_right * image[np.uint64((top * width + right) * channels + channel)]
                lower = on_left * image[np.uint64((bottom * width + left) * channels + channel)]
                lower += on_right * image[np.uint64((bottom * width + right) * channels + channel)]
                place = np.uint64(target + (row * width + column) * channels + channel)
                scratch[place] = on_top * upper + on_bottom * lower
