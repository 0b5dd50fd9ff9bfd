"""The manual names every command, flag, key and variable, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
import typer

from labctl.cli.app import app
from labctl.recipe.document import PLAIN_KEYS
from labctl.servers.spec import ServerSpec
from labctl.workloads.kinds import KINDS, workload_class

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
MANUAL = "\n".join(PAGES.values())


def missing(names):
    return sorted(name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", MANUAL))


def test_commands_and_flags():
    commands = typer.main.get_command(app).commands
    flags = {
        flag
        for command in commands.values()
        for param in command.params
        for flag in param.opts
        if flag.startswith("--")
    }
    assert missing([*(f"labctl {name}" for name in commands), *flags]) == []


def test_recipe_keys():
    keys = {key for kind in KINDS for key in workload_class(kind).params_type.model_fields}
    assert missing(f"`{key}`" for key in {*keys, *PLAIN_KEYS, *ServerSpec.model_fields}) == []


def test_environment_variables():
    source = "".join(path.read_text() for path in (ROOT / "labctl").rglob("*.py"))
    assert missing(set(re.findall(r'environ\.get\("(LABCTL_\w+)', source))) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), file
        headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(target, ""))
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
        ]
