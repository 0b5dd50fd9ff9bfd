"""Charts of latency against load, for the cases that have a latency target."""

from labctl.analysis import wording
from labctl.analysis.latency_curves import latency_curves
from labctl.analysis.metric_names import metric_label
from labctl.analysis.summary import HostSummary
from labctl.reports.blocks import Block, LineChart, Paragraph
from labctl.units import format_number

_TOP_OF_CHART = 4
"""In multiples of the target. An overloaded step's latency can be seconds, which would flatten all the others."""


def latency_charts(host: HostSummary) -> list[Block]:
    """Return a chart for each such case, with a line for each profile and one for the target."""
    charts: list[Block] = []
    for case in host.cases:
        if not (curves := latency_curves(host, case)):
            continue
        target, top_us = curves.target, _TOP_OF_CHART * curves.target.limit_us
        series = {
            profile: [None if latency_us is None else min(latency_us, top_us) for latency_us in latencies_us]
            for profile, latencies_us in curves.latencies_us.items()
        }
        series[f"target: {target}"] = [
            target.limit_us if any(at_rate) else None for at_rate in zip(*series.values(), strict=True)
        ]
        title = f"{wording.case_title(host.first_run(case))}: {metric_label(target.metric)} by load"
        charts.append(LineChart(title, "rate per second", [format_number(rate) for rate in curves.rates], series))
    if not charts:
        return []
    legend = (
        "Each point is the median of the search steps near that load, over all rounds. "
        f"A point at {_TOP_OF_CHART} times the target stands for that latency or more."
    )
    return [*charts, Paragraph(legend, "aside")]
