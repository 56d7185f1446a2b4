"""Random warps of the training images, drawn in the same way for every engine and back end."""

import numpy as np

from gpubench.engines.neural.model import Architecture
from gpubench.protocol import Array


class Warps:
    """A seeded stream with a shift, a rotation and a zoom for each image that is trained on."""

    def __init__(self, architecture: Architecture, seed: int) -> None:
        layers, (height, width, _) = architecture.layers, architecture.input_shape
        self._limits = (layers.shift, layers.shift, np.radians(layers.rotation), layers.zoom)
        self._half = np.array([width / 2, height / 2, 1])
        self._rng = np.random.default_rng([seed, 3])

    def draw(self, count: int) -> Array:
        """The next (count, 2, 3) float32 matrices. The stream is the same however it is cut.

        Each maps a pixel's (x, y, 1) to the point that it is read from. The image's edges are at
        -1 and 1, as in torch's `affine_grid`.
        """
        across, down, angle, zoom = (self._rng.uniform(-1, 1, (count, 4)) * self._limits).T
        cos, sin = np.cos(angle) / (1 + zoom), np.sin(angle) / (1 + zoom)
        in_pixels = np.stack([cos, -sin, across, sin, cos, down], 1).reshape(count, 2, 3)
        matrices: Array = (in_pixels * self._half / self._half[:2, None]).astype(np.float32)
        return matrices
