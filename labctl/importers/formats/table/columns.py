"""The optional columns of a table, which describe a run, its host and its experiment."""

import difflib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, TypeVar

from labctl.csv_cells import split_pairs
from labctl.importers.formats.table.sheet import REQUIRED_COLUMNS, Row
from labctl.importers.numbers import parse_number
from labctl.importers.records import NOTHING, ImportedRun, SourceExperiment
from labctl.model.experiment import DEFAULT_RISK, LOWEST_RISK
from labctl.model.results import HostState, Run, RunStatus, Status

T = TypeVar("T")

RUN_STATUSES: dict[str, RunStatus] = {"ok": "ok", "failed": "failed", "superseded": "superseded"}
BOOLEANS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False, "1.0": True, "0.0": False}

# An experiment that was unfinished when it was exported can't be resumed from the import, so it counts as stopped.
_HOST_STATUSES: dict[str, Status] = {
    "done": "done",
    "failed": "failed",
    "stopped": "stopped",
    "interrupted": "stopped",
    "running": "stopped",
}

_DECISIVE = ("experiment", "host", "case", "profile", "round", "attempt", "status", "better", "headline", "unit")
"""Columns that change the comparisons, so that a misspelt one must not be skipped."""
_FACTS = ("model", "cpus", "microcode", "virtualisation")
_OF_RUN = ("run", "started", "ended", "warnings", "error", "verified", "kind")
_OF_EXPERIMENT = ("recipe", "experiment_started", "baseline", "margin", "host_status", "risk", "requested_toggles")
_OF_STATE = ("toggles", "unverified", "exposed", "protections", "settings", "kernel", "cmdline")
_KNOWN = {*REQUIRED_COLUMNS, *_DECISIVE, *_FACTS, *_OF_RUN, *_OF_EXPERIMENT, *_OF_STATE}
_WITHOUT_DESCRIPTION = {"", "run", *REQUIRED_COLUMNS, *_DECISIVE}
_PARAMETER_PREFIX = "param_"

_WHOLE_NUMBER = re.compile(r"\+?([0-9]{1,9})(?:[.,]0{1,2})?")
_LATEST_TIME = datetime(9000, 1, 1, tzinfo=UTC).timestamp()


def unknown_columns(columns: Sequence[str]) -> list[str]:
    """Return the columns that an import does not read."""
    return [name for name in columns if name and name not in _KNOWN and not name.startswith(_PARAMETER_PREFIX)]


def closest_column(unknown: str, columns: Sequence[str]) -> str | None:
    """Return the missing column of `_DECISIVE` that an unknown column is probably a misspelling of, or None."""
    absent = [name for name in _DECISIVE if name not in columns]
    similar = difflib.get_close_matches(unknown, absent, n=1, cutoff=0.8)
    return similar[0] if similar else None


def keyword(row: Row, column: str, meanings: Mapping[str, T]) -> T | None:
    """Return the meaning of a cell that must hold one of some keywords, or None if it is empty."""
    text = row.get(column).lower()
    if text and text not in meanings:
        raise row.error(f"{column} must be {' or '.join(list(meanings)[:5])}, not {row.get(column)[:40]!r}")
    return meanings.get(text)


def whole_number(row: Row, column: str) -> int | None:
    """Return a cell's integer, or None if it is empty. `3.0` counts, as pandas writes that in a column with gaps."""
    text = row.get(column)
    if not text:
        return None
    match = _WHOLE_NUMBER.fullmatch(text)
    if not match:
        raise row.error(f"{column} must be a whole number, not {text[:40]!r}")
    return int(match[1])


def describe_run(row: Row, run: Run) -> ImportedRun:
    """Return the run with all that the optional columns of its first row say about it."""
    if row.positions.keys() <= _WITHOUT_DESCRIPTION:
        return ImportedRun(run, _labelled_experiment(row.get("experiment")))
    params = {
        name.removeprefix(_PARAMETER_PREFIX): _typed_value(row.get(name))
        for name in row.positions
        if name.startswith(_PARAMETER_PREFIX) and row.get(name)
    }
    run = replace(
        run,
        warnings=tuple(line for line in row.get("warnings").split("\n") if line),
        error=row.get("error") or None,
        kind=row.get("kind"),
        params=params or NOTHING,
        state=_host_state(row),
        started=_time(row, "started"),
        ended=_time(row, "ended"),
    )
    # A table without the runs' states can still name the host's kernel.
    fact_names = _FACTS if run.state else (*_FACTS, "kernel", "cmdline")
    facts: dict[str, Any] = {name: row.get(name) for name in fact_names if row.get(name)}
    if "cpus" in facts:
        facts["cpus"] = _typed_value(facts["cpus"])
    return ImportedRun(
        run,
        _source_experiment(row),
        keyword(row, "host_status", _HOST_STATUSES) or "done",
        facts or NOTHING,
        requested_toggles=_pairs(row, "requested_toggles") if row.get("requested_toggles") else NOTHING,
        risk=_risk(row),
    )


@lru_cache(maxsize=256)
def _labelled_experiment(label: str) -> SourceExperiment:
    return SourceExperiment(label)


def _risk(row: Row) -> float:
    text = row.get("risk")
    risk = parse_number(text, "comma" if "," in text else "point") if text else DEFAULT_RISK
    if risk is None or not LOWEST_RISK <= risk <= DEFAULT_RISK:
        raise row.error(f"risk must be a fraction from {LOWEST_RISK:f} to {DEFAULT_RISK}, not {text[:40]!r}")
    return risk


def _source_experiment(row: Row) -> SourceExperiment:
    margin = None
    if text := row.get("margin"):
        margin = parse_number(text, "comma" if "," in text else "point")
        if margin is None or not 0 <= margin < 1:
            raise row.error(f"margin must be a fraction such as 0.02, not {text[:40]!r}")
    # In an export, `baseline` holds a name. In the SQL view `results`, it is true in the baseline's own rows.
    baseline = row.get("baseline")
    if baseline.lower() in BOOLEANS and not row.get("experiment_started"):
        baseline = row.get("profile") if BOOLEANS[baseline.lower()] else ""
    return SourceExperiment(
        label=row.get("experiment"),
        started=_time(row, "experiment_started"),
        name=row.get("recipe"),
        baseline=baseline,
        margin=margin,
    )


def _host_state(row: Row) -> HostState | None:
    """Return the state in an export's columns, or None if `protections` is empty, which means unknown."""
    if not row.get("protections"):
        return None
    levels = {} if row.get("protections").lower() == "none" else _pairs(row, "protections")
    if not all(re.fullmatch("[0-9]", level) for level in levels.values()):
        raise row.error("each of the protections must be 0, 1 or 2")
    return HostState(
        toggles=_pairs(row, "toggles"),
        protections={name: int(level) for name, level in levels.items()},
        settings=_pairs(row, "settings"),
        exposed=tuple(row.get("exposed").split()),
        kernel=row.get("kernel"),
        cmdline=row.get("cmdline"),
        unverified=tuple(row.get("unverified").split()),
    )


def _pairs(row: Row, column: str) -> dict[str, str]:
    try:
        return split_pairs(row.get(column))
    except ValueError as error:
        raise row.error(f"{column} can't be read: {str(error).lower()}") from error


def _time(row: Row, column: str) -> float | None:
    """Return a cell's ISO 8601 time, which is in UTC unless it names a zone, or None if the cell is empty."""
    text = row.get(column)
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text.upper().removesuffix(" UTC"))
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        if 0 <= seconds < _LATEST_TIME:
            return seconds
    except (ValueError, OverflowError):
        pass
    raise row.error(f"{column} must be a time such as 2026-03-01T12:00:00Z, not {text[:40]!r}; or remove that column")


def _typed_value(text: str) -> Any:
    """Return a number or a boolean for text that spells one, and any other text as it is."""
    if re.fullmatch(r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,20})?", text.lower()):
        return json.loads(text.lower())
    return text
