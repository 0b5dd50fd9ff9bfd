"""Finding experiments in the history, and reading enough of them for a listing."""

import json
import re
import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from labctl.errors import InputError
from labctl.history.serialise import state_from_json
from labctl.history.store import History
from labctl.model.experiment import Experiment
from labctl.model.results import Metric, Run
from labctl.units import parse_duration


@dataclass(frozen=True)
class Filter:
    """All that are given must hold. Letter case doesn't count."""

    host: str | None = None
    recipe: str | None = None
    profile: str | None = None
    status: str | None = None
    since: float | None = None
    until: float | None = None
    text: str | None = None

    def accepts(self, experiment: Experiment) -> bool:
        choices: list[tuple[str | None, list[str]]] = [
            (self.host, [it.host for it in experiment.hosts]),
            (self.recipe, [experiment.name]),
            (self.profile, experiment.profile_names),
            (self.status, [experiment.status]),
        ]
        words = "\n".join([experiment.name, experiment.description, experiment.note])
        return (
            all(wanted is None or wanted.casefold() in map(str.casefold, names) for wanted, names in choices)
            and (self.since is None or experiment.started >= self.since)
            and (self.until is None or experiment.started < self.until)
            and (self.text or "").casefold() in words.casefold()
        )


def search(history: History, wanted: Filter, limit: int | None) -> list[Experiment]:
    """Newest first."""
    found = history.experiments(limit=limit if wanted == Filter() else None)
    return [it for it in found if wanted.accepts(it)][:limit]


def headline_runs(history: History, experiment: int) -> list[Run]:
    """With only what the headline comparisons need, which takes a fraction of the time of `History.runs`."""
    rows = history.db.rows("SELECT id, state FROM states WHERE experiment = ?", experiment)
    states = {row["id"]: state_from_json(json.loads(row["state"])) for row in rows}
    query = (
        'SELECT host, "case", profile, round, attempt, status, headline, state, value, better '
        "FROM runs LEFT JOIN metrics ON run = id AND metric = headline WHERE experiment = ? ORDER BY id"
    )
    found = []
    for batch in history.db.stream(query, experiment):
        for host, case, profile, round, attempt, status, headline, state, value, better in batch:
            metrics = {headline: Metric(value, better)} if better else {}
            found.append(Run(host, case, profile, round, attempt, status, metrics, headline, state=states.get(state)))
    return found


def parse_moment(text: str | None, flag: str, *, day_end: bool = False) -> float | None:
    """From an ISO date or time, which is local unless it names a zone, or from a duration before now."""
    if text is None:
        return None
    text = text.strip()
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return (datetime.fromisoformat(text) + timedelta(days=day_end)).timestamp()
        if re.match(r"\d{4}-", text):
            return datetime.fromisoformat(text).timestamp()
        if not text.isdecimal():
            return time.time() - parse_duration(text.removesuffix("ago"))
    except (ValueError, OverflowError):
        pass
    raise InputError(f"{flag} wants a date such as 2026-03-01, or an age of up to a year such as 7d, not {text!r}")
