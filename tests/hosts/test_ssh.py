"""Logging in as `ssh` would, against a real sshd."""

import shutil
import subprocess
from pathlib import Path

import pytest

from labctl.errors import HostKeyError, InputError, Unreachable
from labctl.hosts.facts.read import read_facts
from labctl.hosts.host import Host
from labctl.hosts.login import Address, Login, parse_address
from labctl.hosts.retry import LoginRefused
from labctl.hosts.ssh.config import aliases
from tests.support.processes import wait_until
from tests.support.sshd import Sshd, free_port, make_key, openssh


class ScriptedPrompter:
    def __init__(self, agree=False, secrets=()):
        self.agree, self.secrets, self.asked = agree, list(secrets), []

    async def confirm(self, question):
        self.asked.append(question)
        return self.agree

    async def secret(self, question):
        self.asked.append(question)
        return self.secrets.pop(0) if self.secrets else None


@pytest.fixture
def server(tmp_path, remote_dir):
    with Sshd(tmp_path / "sshd", remote_dir) as started:
        yield started


async def echo_hello(server, name="db1", prompter=None, login=None):
    async with Host(name, login or Login(prompter, str(server.config))) as host:
        return await host.output(["echo", "hello"])


async def test_jump_host_behind_a_jump_host_through_an_include(server, tmp_path):
    included = tmp_path / "hosts.conf"
    included.write_text(
        server.alias("outer")
        + server.alias("inner", extra="ProxyJump outer")
        + server.alias("far", extra="ProxyJump inner")
    )
    server.config.write_text(f"Include {tmp_path}/*.conf\nHost *.example\n")
    assert await echo_hello(server, "far") == "hello"
    assert (server.folder / "sshd.log").read_text().count("Accepted publickey") == 3
    assert aliases(str(server.config)) == ["outer", "inner", "far"]


async def test_jump_hosts_in_a_circle(server):
    server.config.write_text(server.alias("a", extra="ProxyJump b") + server.alias("b", extra="ProxyJump a"))
    with pytest.raises(InputError, match="circle"):
        await echo_hello(server, "a")


async def test_user_name_and_port_without_an_alias(server):
    server.config.write_text(f"IdentityFile {server.key}\nUserKnownHostsFile {server.known_hosts}\n")
    assert await echo_hello(server, f"{server.user}@127.0.0.1:{server.port}") == "hello"


async def test_unknown_key_is_refused_without_a_terminal_or_consent(server):
    server.known_hosts.unlink()
    for prompter in (None, ScriptedPrompter(agree=False)):
        with pytest.raises(HostKeyError, match=r"unknown \(ssh-ed25519 SHA256:"):
            await echo_hello(server, prompter=prompter)
    assert not server.known_hosts.exists()


async def test_unknown_key_is_asked_about_once_and_remembered(server):
    server.known_hosts.write_text("# no newline at the end, after a line that is no key\nnonsense")
    prompter = ScriptedPrompter(agree=True)
    assert await echo_hello(server, prompter=prompter) == "hello"
    assert await echo_hello(server) == "hello"
    assert len(prompter.asked) == 1 and "SHA256:" in prompter.asked[0]


@pytest.mark.parametrize("kind", ["ssh-ed25519", "ecdsa-sha2-nistp256"])
async def test_changed_key_is_refused_whatever_the_user_would_say(server, tmp_path, kind):
    other = Path(f"{make_key(tmp_path / 'other', kind=kind)}.pub").read_text()
    server.known_hosts.write_text(f"[127.0.0.1]:{server.port} {other}")
    prompter = ScriptedPrompter(agree=True)
    with pytest.raises(HostKeyError, match="has changed"):
        await echo_hello(server, prompter=prompter)
    assert not prompter.asked


async def test_hashed_known_hosts(server):
    subprocess.run([openssh("ssh-keygen"), "-H", "-f", server.known_hosts], check=True, capture_output=True)
    assert server.known_hosts.read_text().startswith("|1|")
    assert await echo_hello(server) == "hello"


async def test_encrypted_key_is_unlocked_once_and_then_works_unattended(server):
    make_key(server.key, "open sesame")
    server.authorized_keys.write_text(Path(f"{server.key}.pub").read_text())
    with pytest.raises(LoginRefused, match="needs its passphrase"):
        await echo_hello(server)
    login = Login(ScriptedPrompter(secrets=["wrong", "open sesame"]), str(server.config))
    assert await echo_hello(server, login=login) == "hello"
    assert await echo_hello(server, login=Login(None, login.ssh_config, login.secrets)) == "hello"
    assert "sesame" not in repr(login)


async def test_key_that_only_an_agent_holds(server, monkeypatch, tmp_path_factory):
    socket = tmp_path_factory.mktemp("a") / "s"
    agent = subprocess.Popen([openssh("ssh-agent"), "-D", "-a", socket], stdout=subprocess.DEVNULL)
    try:
        wait_until(socket.exists)
        monkeypatch.setenv("SSH_AUTH_SOCK", str(socket))
        wait_until(lambda: subprocess.run([openssh("ssh-add"), server.key], capture_output=True).returncode == 0)
        server.key.unlink()
        async with Host("db1", Login(None, str(server.config))) as host:
            assert host.used_agent
    finally:
        agent.terminate()
        agent.wait()


async def test_refused_key(server):
    server.authorized_keys.write_text("")
    with pytest.raises(LoginRefused, match=r"was refused.*authorized_keys"):
        await echo_hello(server)


async def test_closed_port(server):
    server.config.write_text(server.alias("db1", port=free_port()))
    with pytest.raises(Unreachable, match="Connection refused"):
        await echo_hello(server)


@pytest.mark.parametrize("shell", ["sh", "tcsh"])
async def test_banner_locale_and_login_shell_change_no_fact(tmp_path, remote_dir, local, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    forced = f'ForceCommand printf "Willkommen: 1,5"; echo Achtung >&2; exec {shell} -c "$SSH_ORIGINAL_COMMAND"'
    with Sshd(tmp_path / "sshd", remote_dir, forced, "LC_ALL=de_DE.UTF-8 LANGUAGE=de") as server:
        async with Host("db1", Login(None, str(server.config))) as host:
            assert await read_facts(host) == await read_facts(local)
            assert await host.output("echo $LC_ALL") == "C"


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("db1", Address("db1")),
        ("me@db1.example:2222", Address("db1.example", "me", 2222)),
        ("[::1]:22", Address("::1", None, 22)),
        ("fe80::1", Address("fe80::1")),
    ],
)
def test_addresses_are_parsed(text, address):
    assert parse_address(text) == address


@pytest.mark.parametrize(
    "text", ["", "-oProxyCommand=x", "[-v]", "-v@db1", "a b", "db1;id", "$(id)@db1", "db1:0", "db1:70000", "a\nb"]
)
def test_an_invalid_address_never_reaches_a_proxy_command(text):
    with pytest.raises(InputError):
        parse_address(text)
