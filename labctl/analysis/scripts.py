"""Finding which of the user's pgbench scripts a profile slows down or speeds up most."""

from labctl.analysis.summary import HostSummary
from labctl.model.results import Comparison
from labctl.model.script_metrics import script_of_mean_latency


def script_latencies(host: HostSummary) -> list[Comparison]:
    """Return the comparisons of each script's mean latency.

    A script's throughput can't tell which one pays, because the weights fix each script's share of the total.
    """
    return [comparison for comparison in host.comparisons if script_of_mean_latency(comparison.metric)]


def most_changed_scripts(host: HostSummary) -> list[Comparison]:
    """Return, for each case with several scripts and each profile, the largest clear change in a script's latency."""
    groups: dict[tuple[str, str], list[Comparison]] = {}
    for comparison in script_latencies(host):
        groups.setdefault((comparison.case, comparison.profile), []).append(comparison)
    most_changed = []
    for group in groups.values():
        clear = [script for script in group if script.verdict in ("slower", "faster") and not script.same_state]
        if clear and len(group) > 1:
            most_changed.append(max(clear, key=lambda script: abs(script.cost or 0)))
    return most_changed
