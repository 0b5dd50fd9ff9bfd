"""Prompts and the live display."""

import json
from pathlib import Path

import pytest

from labctl import paths
from labctl.history.store import History
from tests.reports.examples import BASE, runs, store
from tests.support.experiments import Light, worker_pid
from tests.support.sshd import Sshd, make_key
from tests.support.terminal import Terminal


def test_new_host_and_locked_key_are_asked_about_once_and_the_passphrase_is_never_stored(tmp_path, fresh_host_dir):
    light, secret = Light(tmp_path), "correct horse"
    light.hold(2)
    with Sshd(tmp_path / "sshd", fresh_host_dir) as server:
        server.known_hosts.unlink()
        make_key(server.key, secret)
        server.authorized_keys.write_text(Path(f"{server.key}.pub").read_text())
        with Terminal("run", light.path, "-H", "db1", "-F", server.config) as terminal:
            terminal.answer("[y/N]", "y\n")
            terminal.answer("assphrase", f"{secret}\n")
            terminal.expect("100 ops/s █")
            worker = Path(f"/proc/{worker_pid(1)}")
            traces = [(worker / name).read_bytes() for name in ("cmdline", "environ")]
            light.release(2)
            assert terminal.status() == 0
    traces += [path.read_bytes() for path in paths.home().rglob("*") if path.is_file()]
    assert not any(secret.encode() in trace for trace in [*traces, terminal.text.encode()])


@pytest.mark.parametrize(("keys", "status"), [("n\n", 1), ("\x03", 130)])
def test_no_and_ctrl_c_at_a_question(tmp_path, fresh_host_dir, keys, status):
    with Sshd(tmp_path / "sshd", fresh_host_dir) as server:
        server.known_hosts.unlink()
        with Terminal("inspect", "db1", "-F", server.config) as terminal:
            terminal.answer("[y/N]", keys)
            assert terminal.status() == status
    assert "Traceback" not in terminal.text
    assert not server.known_hosts.exists()


def test_live_line_shows_markup_and_control_characters_in_a_name_as_text(tmp_path):
    light = Light(tmp_path)
    light.hold(1)
    name = json.dumps("[/b] {x} \x1b]0;x\x07")
    light.path.write_text(light.path.read_text().replace("[profiles.as-is]\n", "").replace("again", name))
    with Terminal("run", light.path) as terminal:
        terminal.expect("[/b] {x} \\x1b]0;x\\x07 ✓  100 ops/s")
        light.release(1)
        assert terminal.status() == 0
    assert "\x1b]0;" not in terminal.text


@pytest.mark.parametrize(("keys", "status", "remaining"), [("y\n", 0, 0), ("\n", 130, 1), ("\x03", 130, 1)])
def test_delete_lists_the_experiments_and_needs_a_yes(keys, status, remaining):
    with History() as history:
        store(history, runs({"as-is": BASE}))
        with Terminal("delete", "last") as terminal:
            terminal.answer("[y/N]", keys)
            assert terminal.status() == status
        assert "1: cost on db1" in terminal.text
        assert len(history.experiments()) == remaining
