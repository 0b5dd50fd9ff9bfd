"""The manual's pages on workloads and studies agree with the code."""

import itertools
import re
import shlex
from pathlib import Path

import pytest

from labctl.recipe.loading import load_recipe
from labctl.servers.spec import ServerSpec
from labctl.workloads.kinds import workload_class

DOCS = Path(__file__).parents[2] / "docs"
COMMANDS = re.findall(r"(?m)^labctl (?:run|plan) (.*)", (DOCS / "studies.md").read_text())


def recipe_of(command):
    name, *arguments = shlex.split(command)
    return load_recipe(name, settings=[value for flag, value in itertools.pairwise(arguments) if flag == "--set"])


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_keeps_the_workloads_and_profiles_of_its_study(command):
    full, reduced = load_recipe(command.split()[0]), recipe_of(command)
    assert {case.kind for case in reduced.cases} == {case.kind for case in full.cases}
    assert reduced.profiles == full.profiles


def test_the_studies_have_their_cases():
    counts = {name: len(load_recipe(f"study-{name}").cases) for name in ("nordeus", "2ndquadrant", "slob")}
    assert counts == {"nordeus": 6, "2ndquadrant": 8, "slob": 3}


def test_every_key_is_in_the_manual():
    page = (DOCS / "workloads.md").read_text()
    models = [ServerSpec, *(workload_class(kind).params_type for kind in ("pgbench", "slob", "tpch"))]
    assert [key for model in models for key in model.model_fields if not re.search(rf"`{key}`|\n{key} =", page)] == []
