"""How threads share the training of a shallow network.

A share may play a round once every share has finished the round before. Each thread plays its own,
and takes over another only if nobody has started it for a while. A thread that is descheduled or
late therefore holds up no other while it waits.
"""

import numpy as np

from gpubench.engines.jit import kernel
from gpubench.engines.machine import (
    FLUSH_DENORMALS,
    atomic_advance,
    atomic_increment,
    atomic_read,
    float_mode,
    pause,
    set_float_mode,
)
from gpubench.engines.neural.cpu.job import (
    COUNTER_STRIDE,
    DONE,
    PAUSED,
    SPINS,
    STALLED,
    TrainingJob,
)
from gpubench.engines.neural.cpu.shallow import play_round
from gpubench.engines.neural.cpu.shallow_layout import ShallowNet
from gpubench.engines.neural.cpu.source import Source
from gpubench.protocol import Array

_PATIENCE = SPINS // 50


@kernel
def work(
    net: ShallowNet, source: Source, job: TrainingJob, counters: Array, thread: int, budget: int
) -> int:
    """Play the job's rounds until none is left, `budget` are done, or none is ready for a while.

    Each share has two counters: the rounds that it has started, and those that it has finished.
    """
    shares, mode, outcome, spins = len(net.shares), float_mode(), PAUSED, 0
    previous = 0
    set_float_mode(np.uint32(mode | FLUSH_DENORMALS))
    while budget and outcome == PAUSED:
        number = len(job.scalars) + 1
        for share in range(shares):
            number = min(number, atomic_read(counters, (2 * share + 1) * COUNTER_STRIDE))
        # The wait for a round to end must not count as a wait for the next to start.
        spins, previous = (spins if number == previous else 0), number
        owner = (thread + spins // _PATIENCE) % shares if spins % _PATIENCE == 0 else thread
        started = 2 * owner * COUNTER_STRIDE
        if number > len(job.scalars):
            outcome = DONE
        elif atomic_read(counters, started) == number and atomic_advance(counters, started, number):
            play_round(net, source, job, number, owner)
            atomic_increment(counters, started + COUNTER_STRIDE)
            budget, spins = budget - 1, 0
        else:
            pause()
            spins += 1
            outcome = STALLED if spins > SPINS else PAUSED
    set_float_mode(mode)
    return outcome
