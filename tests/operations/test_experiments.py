"""Plan, ask, start."""

import pytest

from labctl.errors import InputError, Stopped
from labctl.history.store import History
from labctl.hosts.login import Login
from labctl.operations.experiments import run_experiment
from labctl.operations.request import ExperimentRequest
from tests.support.experiments import Light, ended


async def test_a_declined_experiment_is_not_recorded(tmp_path, declines):
    with History() as history:
        with pytest.raises(Stopped):
            await run_experiment(ExperimentRequest(str(Light(tmp_path).path)), Login(), history, declines)
        assert len(declines.asked) == 1
        assert history.experiments() == []


async def test_the_user_is_not_asked_about_a_plan_that_cannot_run(tmp_path, agrees):
    request = ExperimentRequest(str(Light(tmp_path).path), profiles=("spectre_v2=nobp",))
    with History() as history, pytest.raises(InputError, match="spectre_v2"):
        await run_experiment(request, Login(), history, agrees)
    assert agrees.asked == []


async def test_the_plan_that_was_agreed_to_is_the_one_that_runs(tmp_path, agrees):
    with History() as history:
        started = await run_experiment(ExperimentRequest(str(Light(tmp_path, rounds=1).path)), Login(), history, agrees)
    (plan,) = agrees.asked
    experiment = ended(started.id)
    assert (experiment.status, experiment.seed) == ("done", plan.seed)
    assert experiment.command.endswith(f"--seed {plan.seed}")
