"""The manual's pages on workloads and studies are true to the code."""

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
    name, *words = shlex.split(command)
    return load_recipe(name, settings=[value for flag, value in itertools.pairwise(words) if flag == "--set"])


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_gives_every_kind_of_its_study(command):
    whole, shrunk = load_recipe(command.split()[0]), recipe_of(command)
    assert {case.kind for case in shrunk.cases} == {case.kind for case in whole.cases}
    assert shrunk.profiles == whole.profiles


def test_the_studies_have_their_cases():
    counts = {name: len(load_recipe(f"study-{name}").cases) for name in ("nordeus", "2ndquadrant", "slob")}
    assert counts == {"nordeus": 6, "2ndquadrant": 8, "slob": 3}


def test_every_key_is_in_the_manual():
    page = (DOCS / "workloads.md").read_text()
    models = [ServerSpec, *(workload_class(kind).params_type for kind in ("pgbench", "slob", "tpch"))]
    assert [key for it in models for key in it.model_fields if not re.search(rf"`{key}`|\n{key} =", page)] == []
