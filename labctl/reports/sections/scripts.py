"""The results of each of the user's pgbench scripts."""

from labctl.analysis import wording
from labctl.analysis.scripts import most_changed_scripts, script_latencies
from labctl.analysis.summary import HostSummary
from labctl.model.results import Comparison
from labctl.model.script_metrics import script_of_mean_latency
from labctl.reports.blocks import Block, Paragraph
from labctl.reports.sections import performance


def scripts(host: HostSummary) -> list[Block]:
    """Return which script pays most under each profile, and each script's relative performance."""
    header = "script (above 100% is faster)"
    table = performance.metric_table(
        host, script_latencies(host), header, performance.relative_cell, lambda comparison: comparison.baseline_value
    )
    return [*table, *(Paragraph(_sentence(host, comparison)) for comparison in most_changed_scripts(host))]


def _sentence(host: HostSummary, comparison: Comparison) -> str:
    where = f" in {comparison.case}" if len(host.cases) > 1 else ""
    before, after = (
        wording.quantity(value, comparison.metric) for value in (comparison.baseline_value, comparison.value)
    )
    effect = "pays" if comparison.verdict == "slower" else "gains"
    return (
        f"Under {comparison.profile}, {script_of_mean_latency(comparison.metric)} {effect} most{where}: "
        f"its mean latency goes from {before} to {after}."
    )
