"""Prompts and the live display."""

from pathlib import Path

import pytest

from labctl import paths
from tests.support.experiments import Light, worker_pid
from tests.support.sshd import Sshd, make_key
from tests.support.terminal import Terminal


def test_new_host_and_locked_key_are_asked_about_once_and_the_secret_is_kept_nowhere(tmp_path, fresh_host_dir):
    light, secret = Light(tmp_path), "correct horse"
    light.hold(2)
    with Sshd(tmp_path / "sshd", fresh_host_dir) as server:
        server.known_hosts.unlink()
        make_key(server.key, secret)
        server.authorized_keys.write_text(Path(f"{server.key}.pub").read_text())
        with Terminal("run", light.path, "-H", "db1", "-F", server.config) as terminal:
            terminal.answer("[y/N]", "y\n")
            terminal.answer("assphrase", f"{secret}\n")
            terminal.expect("█ 100 ops/s")
            worker = Path(f"/proc/{worker_pid(1)}")
            traces = [(worker / name).read_bytes() for name in ("cmdline", "environ")]
            light.release(2)
            assert terminal.status() == 0
    traces += [path.read_bytes() for path in paths.home().rglob("*") if path.is_file()]
    assert not any(secret.encode() in it for it in [*traces, terminal.text.encode()])


@pytest.mark.parametrize(("keys", "status"), [("n\n", 1), ("\x03", 130)])
def test_no_and_ctrl_c_at_a_question(tmp_path, fresh_host_dir, keys, status):
    with Sshd(tmp_path / "sshd", fresh_host_dir) as server:
        server.known_hosts.unlink()
        with Terminal("inspect", "db1", "-F", server.config) as terminal:
            terminal.answer("[y/N]", keys)
            assert terminal.status() == status
    assert "Traceback" not in terminal.text
    assert not server.known_hosts.exists()
