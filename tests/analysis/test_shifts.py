"""Shifts in simulated series, and which hosts are one machine."""

import random

import pytest

from labctl.analysis.machines import find_machines
from labctl.analysis.shifts import Shifts, find_shifts
from labctl.model.machines import Visit

NOISE = 0.02


def trials(count, nights=30, steps=(), outlier=False):
    """Return the shifts found in noisy series. `steps` gives nights and sizes, in units of the noise."""
    chance = random.Random(1)
    found = []
    for _ in range(count):
        levels = [sum(size for start, size in steps if night >= start) for night in range(nights)]
        if outlier:
            levels[chance.randrange(nights)] += chance.choice([-1, 1]) * chance.uniform(4, 25)
        found.append(find_shifts([chance.gauss(level * NOISE, NOISE) for level in levels]))
    return found


@pytest.mark.parametrize(("nights", "outlier"), [(30, False), (30, True), (8, False)])
def test_noise_and_single_nights_are_seldom_marked(nights, outlier):
    assert sum(bool(shifts.starts) for shifts in trials(500, nights, outlier=outlier)) <= 12


@pytest.mark.parametrize("steps", [[(15, 5)], [(2, -5)], [(28, 5)], [(10, 5), (20, 5)], [(10, 6), (15, -6)]])
def test_steps_are_marked_on_their_nights(steps):
    nights = [night for night, _ in steps]
    assert sum(list(shifts.starts) == nights for shifts in trials(300, steps=steps)) >= 270


def test_the_last_night_alone_is_only_apart():
    found = trials(200, steps=[(29, 5)])
    assert sum(shifts.last_is_apart and not shifts.starts for shifts in found) >= 180


@pytest.mark.parametrize("values", [[], [1], [0, 0, 1, 1], [7] * 30, [7] * 15 + [7.0001] * 15])
def test_short_and_flat_series_have_no_shift(values):
    assert find_shifts(values) == Shifts()


def test_a_step_without_noise():
    assert find_shifts([0] * 3 + [0.1] * 3) == Shifts((3,))


@pytest.mark.parametrize(
    ("nights", "machines"),
    [
        pytest.param(["a:1:x", "a:1:x", "b:1:y"], [[0, 1, 2]], id="renamed"),
        pytest.param(["a:1:x", "a:2:x"], [[0], [1]], id="replaced"),
        pytest.param(["a:1:x", "b:1:y", "a:1:x", "b:1:y"], [[0, 2], [1, 3]], id="clones in turn"),
        pytest.param(["a:1:x b:1:x", "a:1:x b:1:x"], [[0, 1], [0, 1]], id="clones together"),
        pytest.param(["a:1:x b:1:y", "c:1:y"], [[0], [0, 1]], id="a clone renamed"),
        pytest.param(["a:1:x:boot", "b:1:x:boot", "a:1:x:boot"], [[0, 1, 2]], id="two aliases"),
        pytest.param(["a", "a:1:x", "b:1:x", "c"], [[0, 1, 2], [3]], id="imported"),
    ],
)
def test_machines(nights, machines):
    """Each host is `name:machine id:hostname:boot id`."""
    visits = [Visit(night, night, *host.split(":")) for night, hosts in enumerate(nights) for host in hosts.split()]
    assert [[visit.experiment for visit in machine.visits] for machine in find_machines(visits)] == machines
