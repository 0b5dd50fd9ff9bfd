"""Find the parameters that an experiment swept, from its cases' names, such as `pgbench clients=4 mode=read`."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from labctl.analysis.summary import HostSummary

_PARAMETER = re.compile(r" (?P<name>\w+)=(?P<value>.*?)(?= \w+=|$)")
_AMOUNT = re.compile(r"\d|max$")
_PLAIN_NUMBER = re.compile(r"\d+(\.\d+)?")


@dataclass(frozen=True)
class Sweep:
    """Cases that differ only in the value of one parameter."""

    title: str
    """The cases' name without that parameter."""
    parameter: str
    metric: str
    cases: Mapping[str, str]
    """The case for each value. Plain numbers are in ascending order, and other values as they were run."""


def workload_name(case: str) -> str:
    """Return a case's name without its swept values."""
    return _PARAMETER.sub("", case)


def sweeps(host: HostSummary) -> list[Sweep]:
    """Return a sweep for each parameter that took several amounts, and each combination of the other parameters."""
    groups: dict[tuple[str, str, str], dict[str, str]] = defaultdict(dict)
    for case in host.cases:
        for match in _PARAMETER.finditer(case):
            value, _, rest = match["value"].partition(" ")
            if _AMOUNT.match(value):
                title = f"{case[: match.start()]} {rest}".rstrip() + case[match.end() :]
                groups[title, match["name"], host.first_run(case).headline][value] = case
    return [Sweep(*key, _in_order(cases)) for key, cases in groups.items() if len(cases) > 1]


def _in_order(cases: Mapping[str, str]) -> Mapping[str, str]:
    if not all(_PLAIN_NUMBER.fullmatch(value) for value in cases):
        return cases
    return {value: cases[value] for value in sorted(cases, key=float)}
