"""The headline figures of one host, as tables and charts."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence

from labctl.analysis import wording
from labctl.analysis.summary import HostSummary
from labctl.model.results import Comparison
from labctl.reports.blocks import Block, Cell, Forest, ForestPoint, LineChart, Row, Table
from labctl.units import format_number

_PAIR = re.compile(r" (\w+)=(.*?)(?= \w+=|$)")


def relative_cell(it: Comparison | None) -> Cell:
    if it is None:
        return Cell("-")
    if it.relative is None:
        return Cell(wording.difference(it), wording.difference_interval(it), it.verdict)
    return Cell(wording.relative(it.relative), wording.interval(it.low, it.high), it.verdict)


def workload_of(case: str) -> str:
    """A case's name without its swept values."""
    return _PAIR.sub("", case)


def compared_profiles(host: HostSummary, found: Iterable[Comparison]) -> list[str]:
    names = {it.profile for it in found}
    return [name for name in host.profiles if name in names]


def matrix(host: HostSummary) -> list[Block]:
    """Cases by profiles, as the published studies give them."""
    found = {(it.case, it.profile): it for it in host.headlines}
    profiles = compared_profiles(host, host.headlines)
    rows: list[Row] = []
    for case in host.counted:
        first = host.first_run(case)
        base = mean_value(host, case, host.baseline)
        own: Row = [Cell(wording.case_title(first), first.headline), "-" if base is None else format_number(base)]
        rows.append([*own, *(relative_cell(found.get((case, name))) for name in profiles)])
    return [Table(["case", host.baseline, *profiles], rows)] if found else []


def verdicts(host: HostSummary) -> list[Block]:
    """A row for each case and profile, whether or not it has a comparison."""
    found = {(it.case, it.profile): it for it in host.headlines}
    rows: list[Row] = []
    for case, profiles in host.counted.items():
        first = host.first_run(case)
        rows.append([f"{wording.case_title(first)}: {first.headline}, {_direction(host, case)}"])
        for name, runs in profiles.items():
            value = mean_value(host, case, name)
            row: list[Cell | str] = [name, "-" if value is None else format_number(value), str(len(runs))]
            if it := found.get((case, name)):
                cell = relative_cell(it)
                row += [Cell(cell.text, verdict=it.verdict), cell.detail or "-", Cell(it.verdict, verdict=it.verdict)]
            else:
                row += ["100.0%", "", "baseline"] if name == host.baseline else ["-", "", ""]
            rows.append(row)
    return [Table(["profile", "value", "runs", "relative", "interval", "verdict"], rows)] if rows else []


def queries(host: HostSummary) -> list[Block]:
    """Each query of the cases that are derived from TPC-H."""
    return metric_table(host, [it for it in host.comparisons if is_query(host, it)], "query")


def is_query(host: HostSummary, it: Comparison) -> bool:
    is_time = it.metric.endswith("_s") and not it.metric.endswith("_per_s")
    return host.first_run(it.case).kind == "tpch" and is_time and not it.headline


def metric_table(host: HostSummary, found: Sequence[Comparison], corner: str, *, added: bool = False) -> list[Block]:
    """Metrics by profiles: relative performance, or what was `added` in the metric's own unit."""
    profiles = compared_profiles(host, found)
    cases: dict[str, dict[str, dict[str, Comparison]]] = defaultdict(lambda: defaultdict(dict))
    for it in found:
        cases[it.case][it.metric][it.profile] = it
    cell = _added_cell if added else relative_cell
    rows: list[Row] = []
    for case, metrics in cases.items():
        rows.append([wording.case_title(host.first_run(case))])
        for metric, sides in metrics.items():
            # A difference is one of plain means, and a ratio one of geometric means.
            plain = statistics.fmean(host.values(case, host.baseline, metric))
            base = plain if added else next(iter(sides.values())).baseline_value
            rows.append([metric, wording.quantity(base, metric), *(cell(sides.get(name)) for name in profiles)])
    return [Table([corner, host.baseline, *profiles], rows)] if rows else []


def forest(host: HostSummary) -> list[Block]:
    groups: dict[str, list[ForestPoint]] = defaultdict(list)
    for it in host.headlines:
        if it.relative is not None:
            mark = ForestPoint(it.profile, it.relative, it.low, it.high, it.verdict)
            groups[wording.case_title(host.first_run(it.case))].append(mark)
    return [Forest(f"Performance against {host.baseline}; further right is faster", groups)] if groups else []


def curves(host: HostSummary) -> list[Block]:
    """One chart for each parameter that was swept over numbers, with the other parameters held."""
    sweeps: dict[tuple[str, str, str], dict[str, str]] = defaultdict(dict)
    for case in host.counted:
        for pair in _PAIR.finditer(case):
            value, _, rest = pair[2].partition(" ")
            if re.match(r"\d|max$", value):
                held = f"{case[: pair.start()]} {rest}".rstrip() + case[pair.end() :]
                sweeps[held, pair[1], host.first_run(case).headline][value] = case
    charts: list[Block] = []
    for (held, key, metric), cases in sweeps.items():
        xs = sorted(cases, key=float) if all(re.fullmatch(r"\d+(\.\d+)?", it) for it in cases) else list(cases)
        series = {name: [mean_value(host, cases[x], name) for x in xs] for name in host.profiles}
        series = {name: values for name, values in series.items() if any(it is not None for it in values)}
        if len(xs) > 1 and series:
            charts.append(LineChart(f"{held}: {metric} by {key}", key, xs, series))
    return charts


def mean_value(host: HostSummary, case: str, profile: str) -> float | None:
    """The headline's mean over a profile's runs: geometric, as in the comparisons, where that exists."""
    values = host.values(case, profile, host.first_run(case).headline)
    if not values:
        return None
    return statistics.geometric_mean(values) if min(values) > 0 else statistics.fmean(values)


def _direction(host: HostSummary, case: str) -> str:
    first = host.first_run(case)
    metric = first.metrics.get(first.headline)
    return f"{metric.better} is better" if metric else "not in every run"


def _added_cell(it: Comparison | None) -> Cell:
    return Cell(wording.difference(it), wording.difference_interval(it), it.verdict) if it else Cell("-")
