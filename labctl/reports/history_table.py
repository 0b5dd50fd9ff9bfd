"""The history as a table, with each experiment's answer in a few words."""

from collections.abc import Sequence
from datetime import datetime

from labctl.analysis import wording
from labctl.model.experiment import Experiment
from labctl.model.results import Comparison
from labctl.reports.blocks import Row, Table


def history_table(experiments: Sequence[tuple[Experiment, Sequence[Comparison]]]) -> Table:
    """Each experiment comes with its headline comparisons."""
    rows: list[Row] = []
    for experiment, comparisons in experiments:
        started = datetime.fromtimestamp(experiment.started).strftime("%Y-%m-%d %H:%M")
        hosts = wording.join_names([it.host for it in experiment.hosts], 3)
        status = "imported" if experiment.imported else experiment.status
        unrestored = any(not it.restored and it.status != "running" for it in experiment.hosts)
        result = ["NOT RESTORED"] * unrestored + _result(experiment, comparisons)
        rows.append([str(experiment.id), started, experiment.name, hosts, status, "; ".join(result)])
        if experiment.note:
            rows.append(["", "", "", "", "", f"note: {experiment.note}"])
    return Table(["id", "started", "recipe", "hosts", "status", "result"], rows, figures=False)


def _result(experiment: Experiment, comparisons: Sequence[Comparison]) -> list[str]:
    """The dearest comparison that is sure, or else the one that may be dearest."""
    if not comparisons:
        return []
    it = max(comparisons, key=lambda it: (wording.has_significant_cost(it), it.cost or 0))
    others = f" (dearest of {len(comparisons)})" if comparisons[1:] else ""
    return [f"{it.profile}: {wording.verdict_words(it, experiment.margin)}{others}"]
