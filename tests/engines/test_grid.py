import numpy as np
import pytest

from gpubench.engines.grid import find_grid
from gpubench.engines.threads import Team

PIXELS = np.random.default_rng(0).integers(256, size=(700, 401)).astype(np.float32)


@pytest.mark.parametrize(
    "rows",
    [PIXELS, PIXELS / 255, (PIXELS / 255 - 0.13) / 0.31, PIXELS.astype(float) / 255, PIXELS % 2],
)
def test_scaled_8_bit_data_is_encoded_without_loss(rows):
    with Team(2) as team:
        grid, codes = find_grid(rows, team)
    np.testing.assert_array_equal(grid.values[codes], rows)
    np.testing.assert_allclose(grid.offset + grid.step * codes, rows, atol=1e-6)


@pytest.mark.parametrize(
    ("stray", "on_grid"), [(7, True), (255, True), (256, False), (1e-9, False)]
)
def test_a_single_value_that_the_sample_misses_counts(stray, on_grid):
    rows = PIXELS % 2
    rows[0, 1] = stray
    found = find_grid(rows, Team(1))
    assert bool(found) == on_grid
    assert not found or found[0].values[found[1][0, 1]] == stray
