"""The random warps, against their limits and against SciPy's interpolation."""

import numpy as np
import pytest
import torch
from scipy.ndimage import map_coordinates

from gpubench.engines.neural.augmentation import Warps
from gpubench.engines.neural.gpu.tensors import warp
from gpubench.engines.neural.model import Architecture
from gpubench.engines.neural.settings import Layers

HEIGHT, WIDTH, CHANNELS = SHAPE = (9, 14, 2)


def warps(seed=0, **limits):
    return Warps(Architecture(Layers((), "relu", (2,), (3,), **limits), SHAPE, 2), seed)


def in_pixels(matrices):
    """As maps between (x, y) offsets from the image's centre."""
    return matrices * [[WIDTH / 2], [HEIGHT / 2]] / [WIDTH / 2, HEIGHT / 2, 1]


def test_warps_fill_their_limits_and_do_not_shear_an_oblong_image():
    (a, b, across), (c, d, down) = np.moveaxis(
        in_pixels(warps(shift=2, rotation=30, zoom=0.2).draw(5000)), 0, -1
    )
    np.testing.assert_allclose([a, b], [d, -c], atol=1e-6)
    drawn = np.array([across, down, np.degrees(np.arctan2(c, a)), 1 / np.hypot(a, c) - 1])
    np.testing.assert_allclose(drawn.max(1), [2, 2, 30, 0.2], rtol=0.01)
    np.testing.assert_allclose(drawn.min(1), [-2, -2, -30, -0.2], rtol=0.01)
    np.testing.assert_allclose(np.corrcoef(drawn), np.eye(4), atol=0.05)


def test_the_stream_depends_on_the_seed_and_not_on_how_it_is_cut():
    whole, pieces = warps(shift=1).draw(10), warps(shift=1)
    np.testing.assert_array_equal(np.concatenate([pieces.draw(3), pieces.draw(7)]), whole)
    assert not np.array_equal(warps(seed=1, shift=1).draw(10), whole)


@pytest.mark.parametrize("limits", [{"shift": 20}, {"shift": 1, "rotation": 180, "zoom": 0.5}])
def test_images_are_sampled_bilinearly_with_zeros_outside(limits):
    images = np.random.default_rng(0).random((20, *SHAPE), np.float32)
    matrices = warps(**limits).draw(len(images))
    found = warp(torch.tensor(images).flatten(1), torch.tensor(matrices), SHAPE).view(images.shape)
    centre = np.array([WIDTH - 1, HEIGHT - 1])[:, None, None] / 2
    offsets = np.indices((HEIGHT, WIDTH))[::-1] - centre
    for image, matrix, ours in zip(images, in_pixels(matrices), found, strict=True):
        x, y = np.tensordot(matrix, [*offsets, np.ones((HEIGHT, WIDTH))], 1) + centre
        for channel in range(CHANNELS):
            expected = map_coordinates(image[..., channel], [y, x], order=1, mode="grid-constant")
            np.testing.assert_allclose(ours[..., channel], expected, atol=1e-5)
