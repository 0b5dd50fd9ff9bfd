"""The optional columns of a table: those that describe a run, its host's state and its experiment."""

import difflib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeVar

from labctl.csv_cells import split_pairs
from labctl.importers.formats.table.rows import Row
from labctl.importers.numbers import parse_number
from labctl.importers.records import ImportedRun, SourceExperiment
from labctl.model.results import HostState, Run, RunStatus, Status

T = TypeVar("T")

RUN_STATUSES: dict[str, RunStatus] = {"ok": "ok", "failed": "failed", "superseded": "superseded"}
TRUTHS = {word: word in ("true", "yes", "1", "1.0") for word in ("true", "false", "yes", "no", "1", "0", "1.0", "0.0")}

# An experiment that was running when it was exported goes no further here.
_HOST_STATUSES: dict[str, Status] = {
    "done": "done",
    "failed": "failed",
    "stopped": "stopped",
    "interrupted": "stopped",
    "running": "stopped",
}
_FACTS = ("model", "cpus", "microcode", "virtualisation")
_GROUPING = ("experiment", "host", "case", "profile", "round", "attempt", "status", "better", "headline", "unit")
_KNOWN = {
    *(*_GROUPING, *_FACTS, "metric", "value", "baseline", "run", "started", "ended", "warnings", "error", "verified"),
    *("recipe", "experiment_started", "host_status", "margin", "kind", "toggles", "unverified", "exposed"),
    *("protections", "settings", "kernel", "cmdline"),
}
_LATEST = datetime(9000, 1, 1, tzinfo=UTC).timestamp()


def unread(names: Sequence[str]) -> list[str]:
    return [name for name in names if name and name not in _KNOWN and not name.startswith("param_")]


def closest_column(name: str, present: Sequence[str]) -> str | None:
    """The absent column that an unknown one looks like a misspelling of."""
    return next(iter(difflib.get_close_matches(name, [it for it in _GROUPING if it not in present], 1, 0.8)), None)


def keyword(row: Row, column: str, choices: Mapping[str, T]) -> T | None:
    word = row.get(column).lower()
    if word and word not in choices:
        raise row.error(f"{column} must be {' or '.join(list(choices)[:5])}, not {row.get(column)[:40]!r}")
    return choices.get(word)


def whole_number(row: Row, column: str) -> int | None:
    """pandas writes `3.0` in a column that has gaps."""
    if not (text := row.get(column)):
        return None
    if not (match := re.fullmatch(r"\+?([0-9]{1,9})(?:[.,]0{1,2})?", text)):
        raise row.error(f"{column} must be a whole number, not {text[:40]!r}")
    return int(match[1])


def origin(row: Row) -> SourceExperiment:
    margin = None
    if text := row.get("margin"):
        margin = parse_number(text, "comma" if "," in text else "point")
        if margin is None or not 0 <= margin < 1:
            raise row.error(f"margin must be a fraction such as 0.02, not {text[:40]!r}")
    baseline = row.get("baseline")
    if baseline.lower() in TRUTHS and not row.get("experiment_started"):
        # As in the view `results`, it marks the baseline's own rows.
        baseline = row.get("profile") if TRUTHS[baseline.lower()] else ""
    return SourceExperiment(
        row.get("experiment"), _time(row, "experiment_started"), row.get("recipe"), baseline, margin
    )


def entry(row: Row, run: Run) -> ImportedRun:
    """The run, with all that its first row says about it."""
    described = replace(
        run,
        warnings=tuple(filter(None, row.get("warnings").split("\n"))),
        error=row.get("error") or None,
        kind=row.get("kind"),
        params={name[6:]: _parameter(text) for name, text in row.cells.items() if name.startswith("param_")},
        state=_state(row),
        started=_time(row, "started"),
        ended=_time(row, "ended"),
    )
    facts = {name: _parameter(row.get(name)) if name == "cpus" else row.get(name) for name in _FACTS if row.get(name)}
    return ImportedRun(described, origin(row), keyword(row, "host_status", _HOST_STATUSES) or "done", facts)


def _state(row: Row) -> HostState | None:
    if not row.get("protections"):
        return None
    levels = {} if row.get("protections").lower() == "none" else _pairs(row, "protections")
    if not all(re.fullmatch("[0-9]", it) for it in levels.values()):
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
    """UTC, unless it names a zone."""
    if not (text := row.get(column)):
        return None
    try:
        moment = datetime.fromisoformat(text.upper().removesuffix(" UTC"))
        epoch = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        epoch = -1
    if not 0 <= epoch < _LATEST:
        raise row.error(
            f"{column} must be a time such as 2026-03-01T12:00:00Z, not {text[:40]!r}; or remove that column"
        )
    return epoch


def _parameter(text: str) -> Any:
    """Numbers and truths get their types back; all else stays text."""
    if re.fullmatch(r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,20})?", text.lower()):
        return json.loads(text.lower())
    return text
