"""Looks for NaN and infinity as fast as memory allows."""

from gpubench.arrays import read_only
from gpubench.engines.jit import kernel
from gpubench.engines.threads import Team
from gpubench.protocol import Array

_VALUES_PER_OPERATION = 10


def all_finite(rows: Array, threads: int) -> bool:
    flat = read_only(rows).reshape(-1)
    with Team(threads) as team:
        work = flat.size // _VALUES_PER_OPERATION
        return all(team.split(lambda start, stop: _all_finite(flat[start:stop]), flat.size, work))


@kernel
def _all_finite(flat: Array) -> bool:
    finite = True
    for index in range(len(flat)):
        finite &= flat[index] - flat[index] == 0
    return finite
