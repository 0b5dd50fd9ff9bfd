"""The work of `history`, `note` and `delete`."""

from collections.abc import Sequence

from labctl.analysis import compare
from labctl.analysis.wording import join_names
from labctl.cli import output, terminal
from labctl.errors import InputError, NotRestored
from labctl.history.search import Filter, headline_runs, search
from labctl.history.store import History
from labctl.model.experiment import Experiment
from labctl.model.results import Comparison
from labctl.reports.history_table import history_table
from labctl.reports.json_format import listing_json
from labctl.reports.render.text_tables import table_lines
from labctl.text import pluralise

_USUAL_LIMIT = 20
_UNWRAPPED = 1000


def list_experiments(wanted: Filter, limit: int | None, as_json: bool) -> None:
    if limit is None and not as_json:
        limit = _USUAL_LIMIT
    with History() as history:
        # One more than is shown tells whether there are older ones.
        found = search(history, wanted, limit + 1 if limit else None)
        shown = found[: limit or None]
        if as_json:
            return terminal.show_json([listing_json(it) for it in shown])
        if not shown:
            empty = "The history has no experiment yet; try `labctl run quick`."
            return terminal.say(empty if wanted == Filter() else "No experiment matches.")
        table = history_table([(it, _headlines(history, it)) for it in shown])
    lines = table_lines(table, output.width() if output.on_terminal() else _UNWRAPPED)
    terminal.show("\n".join(line.rstrip() for line in lines))
    if len(found) > len(shown):
        terminal.say("There are older ones; `--limit 0` lists all.")
    return None


def note(name: str, text: str | None) -> None:
    with History() as history:
        id = history.find(name)
        if text is not None:
            history.set_note(id, text.strip())
        elif present := history.experiment(id, brief=True).note:
            terminal.show(present)


def delete(names: Sequence[str], yes: bool, force: bool) -> None:
    """Nothing is deleted unless all may be."""
    with History() as history:
        found = [history.experiment(id, brief=True) for id in dict.fromkeys(map(history.find, names))]
        for experiment in found:
            _require_deletable(experiment, force)
        if not yes:
            if not terminal.interactive():
                raise InputError("deleting can't be undone, and there is no terminal to ask on; add --yes")
            lines = [f"  {it.id}: {it.name} on {join_names([host.host for host in it.hosts])}" for it in found]
            terminal.consent("\n".join(["This deletes, with all that was measured:", *lines]), yes=False)
        for experiment in found:
            history.delete(experiment.id)
    terminal.say(f"Deleted {pluralise(len(found), 'experiment')}.")


def _require_deletable(experiment: Experiment, force: bool) -> None:
    id = experiment.id
    if experiment.status == "running":
        raise InputError(f"experiment {id} is running; `labctl stop {id}` ends it")
    for host in experiment.hosts:
        if not host.restored and not force:
            raise NotRestored(
                f"experiment {id} left {host.host} changed; run `labctl restore {host.host}` first, "
                "or add --force if that host is gone"
            )


def _headlines(history: History, experiment: Experiment) -> list[Comparison]:
    runs = headline_runs(history, experiment.id)
    return compare.compare(runs, experiment.baseline, margin=experiment.margin, headline_only=True)
