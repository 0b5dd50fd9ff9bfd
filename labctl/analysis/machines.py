"""Telling which hosts of different experiments were the same machine, through renames and cloned machine ids."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from labctl.model.machines import Visit


@dataclass(frozen=True, eq=False)
class Machine:
    """One machine, under all the names that it had."""

    machine_id: str | None
    visits: list[Visit]
    """Oldest first."""

    @property
    def name(self) -> str:
        """The name that it had last."""
        return self.visits[-1].host

    @property
    def names(self) -> list[str]:
        """All of its names, oldest first."""
        return list(dict.fromkeys(visit.host for visit in self.visits))

    def add(self, visits: Iterable[Visit]) -> None:
        """Add visits, and keep them in order."""
        self.visits.extend(visits)
        self.visits.sort(key=_order)


def find_machines(visits: Iterable[Visit]) -> list[Machine]:
    """Return the machines. A host without a machine id is the machine that had its name at the nearest time."""
    by_id: dict[str | None, dict[str, list[Visit]]] = defaultdict(lambda: defaultdict(list))
    for visit in sorted(visits, key=_order):
        by_id[visit.machine_id or None][visit.host].append(visit)
    without_id = by_id.pop(None, {})
    machines = [machine for id, names in by_id.items() for machine in _with_one_id(id, list(names.values()))]

    by_name: dict[str, list[Machine]] = defaultdict(list)
    for machine in machines:
        for name in machine.names:
            by_name[name].append(machine)
    additions: dict[Machine, list[Visit]] = defaultdict(list)
    for name, named_visits in without_id.items():
        if name not in by_name:
            machines.append(Machine(None, named_visits))
            continue
        for visit in named_visits:
            additions[_nearest(by_name[name], visit)].append(visit)
    for machine, added in additions.items():
        machine.add(added)
    return machines


def _with_one_id(machine_id: str | None, names: Sequence[list[Visit]]) -> list[Machine]:
    """Return the machines that share an id, given the visits under each name.

    Names that were in use at the same time are clones. One that follows another is a rename, but among clones only
    if the host's own name stayed.
    """
    has_clones = any(not _may_be_one(earlier, later) for earlier, later in itertools.combinations(names, 2))
    machines: list[Machine] = []
    for visits in names:
        matches = [
            machine
            for machine in machines
            if (not has_clones or machine.visits[-1].hostname == visits[0].hostname)
            and _may_be_one(machine.visits, visits)
        ]
        if len(matches) == 1:
            matches[0].add(visits)
        else:
            machines.append(Machine(machine_id, list(visits)))
    return machines


def _may_be_one(earlier: Sequence[Visit], later: Sequence[Visit]) -> bool:
    """Return True if one name follows the other, or both reached the same running kernel."""
    if _order(earlier[-1]) < _order(later[0]):
        return True
    if {visit.experiment for visit in earlier} & {visit.experiment for visit in later}:
        return False
    boots = {(visit.hostname, visit.boot_id) for visit in earlier if visit.boot_id}
    return any((visit.hostname, visit.boot_id) in boots for visit in later)


def _nearest(machines: Sequence[Machine], visit: Visit) -> Machine:
    def distance(machine: Machine) -> float:
        return max(machine.visits[0].started - visit.started, visit.started - machine.visits[-1].started)

    return min(machines, key=distance)


def _order(visit: Visit) -> tuple[float, int]:
    return visit.started, visit.experiment
