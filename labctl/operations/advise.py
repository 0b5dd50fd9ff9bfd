"""Turning an experiment and a user's threats into advice."""

import json
from collections.abc import Sequence

from labctl.advice.decision import advise
from labctl.advice.threats import parse_threats
from labctl.analysis.summary import Summary
from labctl.operations.export import ReportFormat, render_blocks
from labctl.reports.advice import advice_json, advice_report


def render_advice(
    summary: Summary, threats: Sequence[str], format: ReportFormat, *, terminal_width: int | None = None
) -> str:
    """Return the advice in the given format. `threats` are the values of `--threat`."""
    hosts = advise(summary, parse_threats(threats))
    if format == "json":
        return json.dumps(advice_json(summary, hosts), indent=2)
    return render_blocks(advice_report(summary, hosts), format, terminal_width)
