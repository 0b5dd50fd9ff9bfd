"""Commands on lists of hosts, through a real sshd."""

import csv
import json
import os
import pty
import resource
import subprocess
import sys

import pytest

from labctl.history.store import History
from tests.reports.examples import BASE, runs, store
from tests.support.experiments import Light
from tests.support.processes import LABCTL, labctl
from tests.support.sshd import free_port

NAMES = [f"h{number}" for number in range(1, 10)]


@pytest.fixture
def config(sshd, tmp_path, monkeypatch):
    """Make `h1` to `h9` names of one server, and `gone` a name of a closed port."""
    path = tmp_path / "config"
    path.write_text("".join(map(sshd.alias, NAMES)) + sshd.alias("gone", free_port()))
    monkeypatch.setenv("LABCTL_SSH_CONFIG", str(path))


def test_many_hosts_are_summed_up_even_with_few_open_files(config):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (24, 24))

    result = labctl("inspect", "h*", "-H", "gone", status=1, preexec_fn=limit_files)
    assert result.stdout.startswith("9 hosts in 1 group")
    assert "h1, h2 and 7 more" in result.stdout and "Unreachable\ngone\n" in result.stdout
    assert "gone: can't reach 127.0.0.1" in result.stderr


def test_a_list_on_stdin_gives_a_csv_file(config, tmp_path):
    command = [*LABCTL, "inspect", "@-", "-o", tmp_path / "fleet.csv"]
    assert subprocess.run(command, input=b"  hosts (2):\r\n    gone\r\n    h2\r\n").returncode == 1
    rows = csv.DictReader((tmp_path / "fleet.csv").read_text().splitlines())
    assert [(row["host"], row["group"], bool(row["error"])) for row in rows] == [("h2", "1", False), ("gone", "", True)]


def test_the_stored_command_names_the_hosts_and_not_their_file(config, tmp_path):
    (tmp_path / "hosts").write_text("h2\n")
    result = labctl("run", Light(tmp_path).path, "-H", f"@{tmp_path}/hosts", "--rounds", 1, "--json")
    assert " -H h2 " in json.loads(result.stdout)["command"]


def test_consent_after_a_list_on_stdin_comes_from_the_terminal_or_not_at_all():
    script = "from labctl.cli import terminal; print(terminal.host_names(['@-']), terminal.go_ahead(False))"
    command = [sys.executable, "-c", script]
    assert b"add --yes" in subprocess.run(command, input=b"db1\ny\n", capture_output=True).stderr
    master, slave = pty.openpty()
    os.write(master, b"n\n")
    result = subprocess.run(command, input=b"db1\ny\n", stdout=subprocess.PIPE, stderr=slave, timeout=60)
    os.close(master)
    os.close(slave)
    assert result.stdout == b"['db1', 'y'] False\n"


def test_a_pattern_filters_the_history_by_its_own_hosts():
    with History() as history:
        for host in ("db1", "web1", "DB2"):
            store(history, runs({"as-is": BASE}, host))
    assert [entry["id"] for entry in json.loads(labctl("history", "-H", "db*", "--json").stdout)] == [3, 1]
