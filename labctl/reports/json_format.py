"""Experiments as JSON. Scripts depend on these keys: add to them, and never rename one."""

from dataclasses import asdict
from typing import Any

from labctl.analysis import notes, outliers, warnings
from labctl.analysis.summary import HostSummary, Summary
from labctl.model.experiment import Experiment
from labctl.model.results import Run
from labctl.units import format_time

_FACTS = ("model", "cpus", "kernel", "microcode", "firmware", "virtualisation")


def report_json(summary: Summary) -> dict[str, Any]:
    experiment = summary.experiment
    odd = {run.id for host in summary.hosts for run, _ in outliers.outliers(host)}
    return {
        **listing_json(experiment),
        "baseline": summary.baseline,
        "margin": experiment.margin,
        "provisional": summary.provisional,
        "warnings": warnings.warnings(summary),
        "notes": notes.notes(summary),
        "hosts": [_host(host) for host in summary.hosts],
        "runs": [_run(run, experiment, run.id in odd) for run in summary.runs],
        "comparisons": [asdict(it) for it in summary.comparisons],
    }


def listing_json(experiment: Experiment) -> dict[str, Any]:
    return {
        "id": experiment.id,
        "status": experiment.status,
        "recipe": experiment.name,
        "description": experiment.description,
        "imported": experiment.imported,
        "started": format_time(experiment.started),
        "ended": optional_time(experiment.ended),
        "rounds": experiment.rounds,
        "seed": experiment.seed,
        "baseline": experiment.baseline,
        "profiles": experiment.profile_names,
        "command": experiment.command,
        "note": experiment.note,
        "version": experiment.version,
        "hosts": [
            {"host": it.host, "status": it.status, "restored": it.restored, "error": it.error}
            for it in experiment.hosts
        ],
    }


def optional_time(epoch: float | None) -> str | None:
    return None if epoch is None else format_time(epoch)


def _host(host: HostSummary) -> dict[str, Any]:
    record = host.record
    return {
        "host": record.host,
        "status": record.status,
        "restored": record.restored,
        "error": record.error,
        **{name: record.facts.get(name) for name in _FACTS},
        "storage": record.plan.get("storage"),
        "profiles": [_profile(host, name) for name in host.profiles if record.profiles],
    }


def _profile(host: HostSummary, name: str) -> dict[str, Any]:
    exposes, closes = host.exposure(name)
    state = host.states.get(name)
    return {
        "name": name,
        "toggles": host.planned_toggles(name),
        "exposes": exposes,
        "closes": closes,
        "state": state and asdict(state),
    }


def _run(run: Run, experiment: Experiment, odd: bool) -> dict[str, Any]:
    return {
        **{name: getattr(run, name) for name in ("id", "host", "case", "profile", "round", "attempt", "status")},
        "metrics": {name: it.value for name, it in run.metrics.items()},
        "warnings": list(run.warnings),
        "odd": odd,
        "verified": is_verified(run, experiment),
        "toggles": dict(run.state.toggles) if run.state else {},
        **{name: getattr(run, name) for name in ("headline", "error", "kind", "params", "command")},
        "started": optional_time(run.started),
        "ended": optional_time(run.ended),
    }


def is_verified(run: Run, experiment: Experiment) -> bool:
    return not experiment.imported and run.status != "failed" and run.state is not None and not run.state.unverified
