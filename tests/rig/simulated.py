"""Programs on a simulated clock, as the job's window logic sees them."""

import heapq
import itertools

import numpy as np
from scipy import signal

from profsweep.capture.steady import Loader, Step


def of_times(seconds, compiling=()):
    """`seconds` gives each step's length by its number."""
    clock = 0.0
    for number in itertools.count(1):
        clock += (length := seconds(number))
        yield Step(number, length, clock, compilations=sum(number >= at for at in compiling))


def with_workers(workers, load_s, step_s, first_step_s=3.0, epoch_batches=10**9, start_s=0.0, pause_at=0, ahead=2):
    """A DataLoader whose workers each hold `ahead` batches, and are started again in every epoch.

    The step with the number `pause_at` is as long as the first.
    """
    clock, number, waited_s = 0.0, 0, 0.0
    while True:
        free, ready = [clock + start_s] * workers, []

        def order(batch, at, free=free, ready=ready):
            if batch < epoch_batches:
                free[batch % workers] = max(free[batch % workers], at) + load_s
                heapq.heappush(ready, (batch, free[batch % workers]))

        for batch in range(ahead * workers):
            order(batch, clock)
        for batch in range(epoch_batches):
            began, taken = clock, max(clock, heapq.heappop(ready)[1])
            order(batch + ahead * workers, taken)
            clock = taken + (first_step_s if number in (0, pause_at) else step_s)
            waited_s += taken - began
            if number:
                yield Step(number, clock - began, clock, sum(at <= clock for _, at in ready), 0, number + 1, waited_s)
            number += 1


def drive(program, choose, loader=None, every=1.03):
    """Ask as the job does, until there is an answer. Returns it, the steps in it and all steps made by then."""
    steps, due = [], 0
    for step in program:
        steps.append(step)
        if len(steps) >= due:
            due = every * len(steps)
            if window := choose(steps, loader or Loader()):
                break
    else:
        window = choose(steps, loader or Loader(), now=True)
    return window, steps[window.first - 1 : window.last], steps


def noisy(random, kind, mean_s=0.05, count=2500):
    """One job's steps: a spread of 30%, neighbours correlated by 0.5, and 2% between jobs."""
    wander = signal.lfilter([0.75**0.5], [1, -0.5], random.normal(size=count))
    if kind == "periodic":  # a stall in every 25th step makes most of the spread
        times = (1 + 0.1 * wander) * (1 + 1.5 * ((np.arange(count) + random.integers(25)) % 25 == 0)) / 1.06
    else:
        times = np.exp(0.294 * wander - 0.294**2 / 2)
    return (mean_s * np.exp(0.02 * random.normal()) * times).tolist()
