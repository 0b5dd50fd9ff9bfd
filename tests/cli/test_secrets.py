"""A secret in a command's `env` reaches the command, and is shown nowhere."""

import contextlib
import json
import shlex
import sqlite3
import uuid

import pytest

from labctl import paths
from labctl.errors import InputError
from labctl.history.store import History
from labctl.recipe.loading import load_recipe
from tests.reports.examples import BASE, runs, store
from tests.support.processes import labctl
from tests.support.workloads import StandInHooks
from tests.workloads.test_command import run

RECIPE = """
rounds = 1
[[workloads]]
kind = "command"
run = 'echo "$DB_PASSWORD" >>{seen}; echo "logging in with $DB_PASSWORD"; test -e {seen}.ok'
"""


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "r.toml").write_text(RECIPE.format(seen=tmp_path / "seen"))
    return tmp_path / "r.toml"


def test_a_secret_is_only_in_the_stored_recipe_and_resume_and_replay_get_it(recipe, tmp_path):
    results = [labctl("run", recipe, "--set", 'env={DB_PASSWORD="abc123 it\'s"}', status=1)]
    assert "logging in with ***" in results[0].stderr
    (tmp_path / "seen.ok").touch()
    results += [labctl("resume", "1", "--json"), labctl("replay", "1"), labctl("export")]
    assert (tmp_path / "seen").read_text() == "abc123 it's\n" * 4
    assert not any("abc123" in result.stdout + result.stderr for result in results)
    with contextlib.closing(sqlite3.connect(paths.history_file())) as db:
        assert sum(line.count("abc123") for line in db.iterdump()) == 2
    assert paths.history_file().stat().st_mode & 0o777 == 0o600

    printed = shlex.split(json.loads(results[1].stdout)["command"])
    with pytest.raises(InputError, match=r"DB_PASSWORD has \*\*\* in place of a secret"):
        load_recipe(printed[2], settings=[printed[4]])


def test_secrets_that_the_first_release_stored_are_masked_when_read(recipe, tmp_path):
    (tmp_path / "seen.ok").touch()
    with History():
        paths.history_file().chmod(0o644)
    labctl("run", recipe, "--set", 'env={DB_PASSWORD="abc123"}')
    assert paths.history_file().stat().st_mode & 0o777 == 0o600
    with History() as history:
        for table, column in [("runs", "params"), ("runs", "command"), ("experiments", "command")]:
            history.db.execute(f"UPDATE {table} SET {column} = replace({column}, '***', 'abc123')")
        for table, column in [("runs", "error"), ("hosts", "error"), ("outputs", "output"), ("log", "text")]:
            history.db.execute(f"UPDATE {table} SET {column} = 'with abc123'")
        read = str([history.experiments(), history.runs(1), history.output(1), history.log(1)])
    assert "with ***" in read
    assert "abc123" not in read


@pytest.mark.parametrize(("variable", "mode"), [("DB_PASSWORD", 0o600), ("DB_USER", 0o644)])
def test_an_open_history_becomes_private_at_the_next_command_if_it_holds_a_secret(variable, mode):
    recipe = {"cases": [{"params": {"env": {variable: "abc123"}}}]}
    with History() as history:
        store(history, runs({"as-is": BASE}), recipe=recipe)
    paths.history_file().chmod(0o644)
    History().db.close()
    assert paths.history_file().stat().st_mode & 0o777 == mode


async def test_no_process_has_a_variable_among_its_arguments(host):
    value = f"{uuid.uuid4().hex} '$(exit 1)\\n\n\"é"
    look = '! grep -lsFf <(echo "${PLAIN%% *}") /proc/[0-9]*/cmdline | grep . || exit 1'
    hooks = StandInHooks()
    steps = dict.fromkeys(("prepare", "setup", "teardown"), look)
    await run(host, hooks, env={"PLAIN": value}, run=f'{look}; printf %s "$PLAIN"', **steps)
    assert value in hooks.output


@pytest.mark.parametrize(
    "arguments",
    [
        {"settings": ["env={DB_PASSWORD=abc123}"]},
        {"settings": ['env={DB_PASSWORD=["abc123"]}']},
        {"profiles": ["workload.env.DB_PASSWORD=abc123"]},
    ],
)
def test_a_refusal_does_not_repeat_the_secret(recipe, arguments):
    with pytest.raises(InputError, match="DB_PASSWORD") as refusal:
        load_recipe(str(recipe), **arguments)
    assert "abc123" not in str(refusal.value)


def test_the_cases_of_a_sweep_are_named_without_their_secrets(recipe):
    cases = load_recipe(str(recipe), settings=['env=[{DB_PASSWORD="abc123"}, {DB_PASSWORD="abc124"}]']).cases
    assert [case.name for case in cases] == [f"command env={{'db_password': '***'}}#{number}" for number in (1, 2)]


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        (
            ['env=[{A="-pabc123", PW="abc123"}, {A="x"}]'],
            ["env={'a': '-p***', 'pw': '***'}#1", "env={'a': 'x'}"],
        ),
        (['env={PW="abc123"}', 'variant=["-pabc123", "x"]'], ["variant=-p***#1", "variant=x"]),
        (['env=[{FLAG="-O"}, {FLAG="-o"}]'], ["env={'flag': '-o'}#1", "env={'flag': '-o'}#2"]),
    ],
    ids=["repeated in another variable", "repeated in another key", "differing in letter case"],
)
def test_swept_values_get_distinct_names_that_repeat_no_secret(recipe, settings, names):
    cases = load_recipe(str(recipe), settings=settings).cases
    assert [case.name.removeprefix("command ") for case in cases] == names
