"""`inspect`, `--help` and tab completion."""

import json
import os
import subprocess
import sys

import pytest
import typer

from labctl.cli.app import app
from labctl.errors import InputError
from labctl.tui.layouts import load_layout
from tests.support.processes import labctl
from tests.support.sshd import free_port


def test_inspect_gives_the_same_facts_locally_and_over_ssh_and_reports_an_unreachable_host(sshd):
    done = labctl("inspect", "local", "db1", f"127.0.0.1:{free_port()}", "--json", status=1)
    here, there = json.loads(done.stdout)["hosts"]
    assert {**here, "host": "db1"} == there
    assert (here["kernel"], here["cpus"]) == (os.uname().release, os.cpu_count())
    assert "can't reach" in done.stderr


def test_inspect_escapes_control_characters_from_a_host(tmp_path):
    folder = tmp_path / "sys/devices/system/cpu/vulnerabilities"
    folder.mkdir(parents=True)
    (folder / "meltdown").write_text("Vulnerable \x1b[2J[/b]\n")
    assert "meltdown  VULNERABLE  Vulnerable \\x1b[2J[/b]" in labctl("inspect", "--sysroot", tmp_path).stdout


def test_help_imports_nothing_heavy():
    code = "import sys, labctl.cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "typer" in loaded
    heavy = {"textual", "asyncssh", "asyncpg", "plotext", "sqlite_utils", "rattler", "asyncio", "rich", "pydantic"}
    assert not heavy & set(loaded)


def test_every_argument_and_flag_has_help():
    for name, command in typer.main.get_command(app).commands.items():
        assert [parameter.name for parameter in command.params if not parameter.help] == [], name


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("run qu", "quick"),
        ("run quick -H d", "db1"),
        ("run quick -p all", "all-off"),
        ("plan quick -p pti=of", "pti=off"),
    ],
)
def test_completion(sshd, typed, offered):
    variables = {
        "_LABCTL_COMPLETE": "complete_bash",
        "COMP_WORDS": f"labctl {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    assert offered in labctl(env=os.environ | variables).stdout.split()


def test_layout_in_an_unknown_users_home_is_an_ordinary_bad_file():
    with pytest.raises(InputError, match="can't be read"):
        load_layout("~nouser/mine.toml")
