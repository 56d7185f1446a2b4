import numba
import numpy as np

from gpubench.engines import simd
from gpubench.engines.simd import LANES

WIDE = 2 * LANES


def test_exp_is_within_two_ulps_of_numpy():
    @numba.njit
    def exp(x, out):
        for start in range(0, len(x), WIDE):
            simd.store(out, start, simd.exp(simd.load(x, start, WIDE)))

    x = np.random.default_rng(0).uniform(-80, 80, 64_000).astype(np.float32)
    x[0] = 0
    out = np.empty_like(x)
    exp(x, out)
    assert out[0] == 1
    np.testing.assert_allclose(out, np.exp(x.astype(np.float64)), rtol=2.4e-7)


def test_operators_masks_and_reductions_match_numpy():
    @numba.njit
    def evaluate(x, codes):
        a = simd.load(x, 0, WIDE)
        b = simd.convert(simd.load(codes, 0, WIDE), np.float32)
        c = simd.zeros(x, WIDE) + simd.splat(np.float32(1), WIDE)
        c += simd.where((a > 0) & (b >= 128), simd.fma(2, a, b), 1 - simd.sqrt(b) / 4)
        c *= simd.absolute(a) + simd.iota(np.float32, WIDE)
        return simd.total(c), simd.largest(c), simd.smallest(c), simd.lane(c, 3), simd.bits(a < 0)

    rng = np.random.default_rng(0)
    x, codes = rng.normal(size=WIDE).astype(np.float32), rng.integers(256, size=WIDE, dtype="u1")
    c = 1 + np.where((x > 0) & (codes >= 128), 2 * x + codes, 1 - np.sqrt(1.0 * codes) / 4)
    c *= abs(x) + np.arange(WIDE)
    *floats, negative = evaluate(x, codes)
    np.testing.assert_allclose(floats, [c.sum(), c.max(), c.min(), c[3]], rtol=1e-5)
    assert negative == sum(1 << int(index) for index in np.flatnonzero(x < 0))


def test_float64_exp_is_within_two_ulps_of_numpy_and_vanishes_below_its_range():
    @numba.njit
    def exp(x, out):
        for start in range(0, len(x), WIDE):
            simd.store(out, start, simd.exp_float64(simd.load(x, start, WIDE)))

    x = -(10 ** np.random.default_rng(0).uniform(-18, np.log10(707), 64_000))
    x[:4] = 0, -709, -1e300, -np.inf
    out = np.empty_like(x)
    exp(x, out)
    assert out[:4].tolist() == [1, 0, 0, 0]
    np.testing.assert_allclose(out[4:], np.exp(x[4:]), rtol=4.5e-16)
