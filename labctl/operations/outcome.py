"""How an experiment ended: its errors, what is left to do, and the exit status that a script should see."""

from collections.abc import Sequence
from dataclasses import dataclass

from labctl.analysis import status
from labctl.analysis.gate import GateResult, Limit, check_max_cost
from labctl.analysis.summary import Summary
from labctl.errors import Exit, InputError
from labctl.history.store import History
from labctl.model.experiment import Experiment
from labctl.operations.results import load_summary, rounds_done, unrestored_notices
from labctl.operations.worker_process import last_worker_output


@dataclass(frozen=True)
class Outcome:
    """The end of an experiment."""

    summary: Summary
    errors: Sequence[str]
    """One line each, starting with the host's name where there is one."""
    can_resume: bool
    unrestored_notices: Sequence[str]
    """One for each of its hosts that it, or an earlier experiment, left changed."""
    gate: GateResult | None
    """None unless a maximum cost was given and the experiment completed."""
    exit_status: Exit


def load_outcome(history: History, id: int, limit: Limit | None = None) -> Outcome:
    """Return the outcome of an experiment that has ended."""
    summary = load_summary(history, id)
    experiment = summary.experiment
    exit_status = _exit_status(experiment)
    gate = None
    if exit_status == Exit.DONE and limit:
        gate = _gate(summary, limit)
        exit_status = gate.exit_status

    notices = [status.unrestored_notice(record) for record in status.unrestored_hosts(experiment)]
    # A host without facts could not be reached, so only the history knows whether it is still changed.
    notices += unrestored_notices(history, [record.host for record in experiment.hosts if not record.facts])
    can_resume = status.can_resume(experiment, rounds_done(history, id))
    return Outcome(summary, _errors(history, experiment), can_resume, notices, gate, exit_status)


def _gate(summary: Summary, limit: Limit) -> GateResult:
    """Return the gate's result. A metric that no run has is bad input, which must not hide the report."""
    try:
        return check_max_cost(summary, limit.max_cost, limit.metric)
    except InputError as error:
        return GateResult(error.exit_status, f"nothing was judged: {str(error).removeprefix('--metric: ')}")


def _exit_status(experiment: Experiment) -> Exit:
    if status.unrestored_hosts(experiment):
        return Exit.NOT_RESTORED
    if any(record.status == "stopped" for record in experiment.hosts):
        return Exit.STOPPED
    return Exit.DONE if experiment.status == "done" else Exit.FAILED


def _errors(history: History, experiment: Experiment) -> list[str]:
    errors = []
    for record in experiment.hosts:
        for line in (record.error or "").splitlines():
            errors.append(line if line.startswith(record.host) else f"{record.host}: {line}")
    if any(record.status == "interrupted" for record in experiment.hosts):
        output = last_worker_output(history.path, experiment.id)
        errors.append(f"the worker died: {output}" if output else "the worker died")
    return errors
