"""Converting records to the rows of the history's tables, and back. Column names are a released format."""

import json
import sys
import zlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, cast

from labctl.history.database import Row
from labctl.model.experiment import DEFAULT_RISK, Experiment, HostRecord, LogLine
from labctl.model.results import CORE_SHARES, CoreSample, HostState, Metric, Profile, Run, RunStatus, Sample
from labctl.text import escape_surrogates

RUN_COLUMNS = (
    *("id", "host", "case", "profile", "round", "attempt", "status", "headline", "warnings", "error", "kind"),
    *("params", "identity", "state", "command", "started", "ended"),
)
"""The columns of `runs` that a run is read from."""

_ENCODER = json.JSONEncoder(separators=(",", ":"))


def json_text(value: object) -> str:
    """Return a value as the compact JSON that the history's columns hold."""
    return _ENCODER.encode(value)


def experiment_to_row(experiment: Experiment) -> dict[str, Any]:
    """Return the row of `experiments`, without its id."""
    return {
        "name": escape_surrogates(experiment.name),
        "description": experiment.description,
        "imported": experiment.imported,
        "recipe": json_text(experiment.recipe),
        "seed": experiment.seed,
        "rounds": experiment.rounds,
        "margin": experiment.margin,
        "baseline": experiment.baseline,
        "command": escape_surrogates(experiment.command),
        "ssh_config": experiment.ssh_config,
        "version": experiment.version,
        "warnings": json_text(experiment.warnings),
        "note": experiment.note,
        "started": experiment.started,
    }


def experiment_from_row(row: Row, hosts: Sequence[HostRecord]) -> Experiment:
    """Read a row of `experiments`. The column `recipe` may be missing."""
    return Experiment(
        id=row["id"],
        name=row["name"],
        description=row["description"],
        imported=bool(row["imported"]),
        recipe=_optional_json(row, "recipe"),
        seed=row["seed"],
        rounds=row["rounds"],
        margin=row["margin"],
        baseline=row["baseline"],
        command=row["command"],
        ssh_config=row["ssh_config"],
        version=row["version"],
        warnings=tuple(json.loads(row["warnings"])),
        note=row["note"],
        started=row["started"],
        hosts=tuple(hosts),
    )


def host_to_row(experiment: int, record: HostRecord) -> dict[str, Any]:
    """Return the row of `hosts`."""
    return {
        "experiment": experiment,
        "host": record.host,
        "status": record.status,
        "restored": record.restored,
        "error": record.error,
        "ended": record.ended,
        "profiles": json_text([profile.to_json() for profile in record.profiles]),
        "warnings": json_text(record.warnings),
        "facts": json_text(record.facts),
        "plan": json_text(record.plan),
        "survey": json_text(record.preflight),
    }


def host_from_row(row: Row) -> HostRecord:
    """Read a row of `hosts`, with the host values that `HostRecord` holds. It may lack `facts`, `plan` and `survey`."""
    return HostRecord(
        host=row["host"],
        status=row["status"],
        restored=bool(row["restored"]),
        error=row["error"],
        ended=row["ended"],
        profiles=tuple(Profile.from_json(profile) for profile in json.loads(row["profiles"])),
        warnings=tuple(json.loads(row["warnings"])),
        facts=_optional_json(row, "facts"),
        plan=_optional_json(row, "plan"),
        preflight=_optional_json(row, "survey"),
        risk=json.loads(row["risk"]) if row["risk"] else DEFAULT_RISK,
        planned_rounds=json.loads(row["planned_rounds"] or "null"),
        drain=json.loads(row["drain"]) if row["drain"] else "none",
    )


def run_to_row(run: Run, experiment: int, host: str, state_id: int | None) -> dict[str, Any]:
    """Return the row of `runs`, without its id. A run's metrics and state go into tables of their own."""
    return {
        "experiment": experiment,
        "host": host,
        "case": run.case,
        "profile": run.profile,
        "round": run.round,
        "attempt": run.attempt,
        "status": run.status,
        "headline": run.headline,
        "warnings": json_text(run.warnings) if run.warnings else "[]",
        "error": run.error and escape_surrogates(run.error),
        "kind": run.kind,
        "params": json_text(run.params) if run.params else "{}",
        "identity": json_text(run.identity) if run.identity else "{}",
        "state": state_id,
        "command": escape_surrogates(run.command),
        "started": run.started,
        "ended": run.ended,
    }


def run_from_row(row: Row, metrics: Mapping[str, Metric], state: HostState | None) -> Run:
    """Read a row of `runs`. Runs share what is equal in them, since an experiment may have a million."""
    return Run(
        id=row["id"],
        host=sys.intern(row["host"]),
        case=sys.intern(row["case"]),
        profile=sys.intern(row["profile"]),
        round=row["round"],
        attempt=row["attempt"],
        status=cast(RunStatus, sys.intern(row["status"])),
        headline=sys.intern(row["headline"]),
        warnings=tuple(_shared_json(row["warnings"])),
        error=row["error"],
        kind=sys.intern(row["kind"]),
        params=_shared_json(row["params"]),
        identity=_shared_json(row["identity"]),
        command=row["command"],
        started=row["started"],
        ended=row["ended"],
        metrics=metrics,
        state=state,
    )


def sample_from_row(row: Row) -> Sample:
    """Read a row of `samples`."""
    return Sample(
        elapsed_s=row["elapsed_s"],
        warmup=bool(row["warmup"]),
        rate=row["rate"],
        latency_us=row["latency_us"],
        p99_us=row["p99_us"],
    )


def log_line_from_row(row: Row) -> LogLine:
    """Read a row of `log`."""
    return LogLine(id=row["id"], time=row["time"], host=row["host"], kind=row["kind"], text=row["text"])


def pack_cores(sample: CoreSample) -> tuple[str, bytes]:
    """Return the columns `cpus` and `shares` of the table `cores`."""
    return _format_cpu_list(sample.cpus), zlib.compress(b"".join(sample.shares))


def unpack_cores(time: float, cpu_list: str, shares: bytes, context_switches_per_s: float) -> CoreSample:
    """Read the columns `time`, `cpus`, `shares` and `context_switches_per_s` of the table `cores`."""
    cpus = _parse_cpu_list(cpu_list)
    percentages = zlib.decompress(shares)
    starts = range(0, len(CORE_SHARES) * len(cpus), len(cpus))
    user, system, irq, iowait, steal = (percentages[start : start + len(cpus)] for start in starts)
    return CoreSample(time, cpus, user, system, irq, iowait, steal, context_switches_per_s)


@lru_cache(maxsize=256)
def _shared_json(text: str) -> Any:
    """Parse JSON into a value that is shared, and so must not be changed."""
    return json.loads(text)


def _optional_json(row: Row, column: str) -> Any:
    return json.loads(row[column]) if column in row else {}


@lru_cache(maxsize=64)
def _format_cpu_list(cpus: tuple[int, ...]) -> str:
    """Return CPU numbers as ranges, such as `0-3,8`."""
    ranges: list[list[int]] = []
    for cpu in cpus:
        if ranges and ranges[-1][1] == cpu - 1:
            ranges[-1][1] = cpu
        else:
            ranges.append([cpu, cpu])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in ranges)


@lru_cache(maxsize=64)
def _parse_cpu_list(cpu_list: str) -> tuple[int, ...]:
    """Return the CPU numbers in a list such as `0-3,8`."""
    cpus: list[int] = []
    for part in cpu_list.split(","):
        first, _, last = part.partition("-")
        cpus += range(int(first), int(last or first) + 1)
    return tuple(cpus)
