"""Becoming root, against a fake sudo that prints the real ones' messages. tests/vm uses a real sudo."""

import os

import pytest

from labctl.errors import HostError
from labctl.hosts.host import Host
from labctl.hosts.login import Login

MESSAGES = {
    "sudo": ("sudo: a password is required", "Sorry, try again."),
    "sudo-rs": ("sudo-rs: interactive authentication is required", "sudo-rs: Authentication failed, try again."),
}


class ScriptedPrompter:
    def __init__(self, *answers):
        self.answers = list(answers)

    async def secret(self, question):
        return self.answers.pop(0)


@pytest.fixture
def fake_sudo(tmp_path, monkeypatch):
    def install(script):
        for name, text in (("id", "echo 1000"), ("sudo", script)):
            (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
            (tmp_path / name).chmod(0o755)

    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return install


def sudo_with_password(program):
    required, wrong = MESSAGES[program]
    return f"""[ "$2" = -n ] && {{ echo '{required}' >&2; exit 1; }}
    IFS= read -r typed; [ "$typed" = ' se cret$ ' ] || {{ echo '{wrong}' >&2; exit 1; }}
    shift 4; exec "$@" """


@pytest.mark.parametrize("program", MESSAGES)
async def test_the_password_is_asked_for_once_and_serves_the_worker_too(fake_sudo, program):
    fake_sudo(sudo_with_password(program))
    login, commands = Login(ScriptedPrompter("wrong", " se cret$ ")), []
    async with Host("local", login, commands.append) as host:
        assert not await host.has_root()
        assert (await host.run("cat", root=True, stdin="input")).stdout == "input"
        assert await host.has_root()
    async with Host("local", Login(secrets=login.secrets), commands.append) as host:
        assert await host.output("echo done", root=True) == "done"
    assert "cret" not in repr([commands, login])


@pytest.mark.parametrize(
    ("script", "prompter", "message"),
    [
        (sudo_with_password("sudo"), None, "no terminal to ask on"),
        (sudo_with_password("sudo"), ScriptedPrompter("a", "b", "c"), "no valid password"),
        ("echo 'sudo: sorry, you must have a tty to run sudo' >&2; exit 1", None, "requiretty"),
        ("echo 'ann is not in the sudoers file.' >&2; exit 1", None, "not in the sudoers"),
        ("exit 127", None, "there is no sudo"),
    ],
    ids=["headless", "wrong", "terminal", "forbidden", "absent"],
)
async def test_no_root_is_a_clear_refusal(fake_sudo, script, prompter, message):
    fake_sudo(script)
    async with Host("local", Login(prompter)) as host:
        with pytest.raises(HostError, match=message):
            await host.require_root()
