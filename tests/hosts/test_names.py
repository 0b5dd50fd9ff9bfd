"""Hosts from files and patterns."""

import re

import pytest

from labctl.errors import InputError
from labctl.hosts.names import expand_hosts

PLAYBOOK = (
    "\nplaybook: site.yml\n\n  play #1 (db): db\tTAGS: []\n    pattern: ['db']\n    hosts (2):\n      db1\n      db2\n"
)


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config").write_text("Host db1 db2 db10\nHost web1 local\nHost db* !db3\n")
    monkeypatch.setenv("LABCTL_SSH_CONFIG", str(tmp_path / "config"))


@pytest.mark.parametrize(
    "data",
    [
        b"db1\ndb2",
        b"\xef\xbb\xbf# rack 4\r\n\r\n db1 # old\r\n\xef\xbb\xbfdb2\t\r\ndb1\r\n",
        "db1\r\ndb2\r\n".encode("utf-16"),
        b"  hosts (2):\n    db1\n    db2\n",
        PLAYBOOK.encode(),
    ],
)
def test_a_file_as_people_and_ansible_write_it(tmp_path, data):
    (tmp_path / "hosts").write_bytes(data)
    assert expand_hosts(["@hosts"]) == ["db1", "db2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("db1\n-oPort=1\n", "hosts, line 2: '-oPort=1' is not a host"),
        ("db1;true\n", "line 1: 'db1;true' is not a host"),
        ("db*\n", "line 1: 'db*' is not a host"),
        ("@hosts\n", "line 1: '@hosts' is not a host"),
        ("db1 db2\n", "put each on a line of its own"),
        ("db1,db2\n", "put each on a line of its own"),
        ("[web]\nweb1\n", "Ansible inventory"),
        ("db1 ansible_port=22\n", "Ansible inventory"),
        ("  hosts (0):\n# none\n", "hosts names no host"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, message):
    (tmp_path / "hosts").write_text(text)
    with pytest.raises(InputError, match=re.escape(message)):
        expand_hosts(["@hosts"])


def test_patterns_match_aliases_and_add_no_host_twice():
    assert expand_hosts(["db2", "db?", "db1", "other"]) == ["db2", "db1", "other"]
    assert expand_hosts(["*"]) == ["db1", "db2", "db10", "web1"]
    assert expand_hosts(["root@web*"]) == ["root@web1"]


@pytest.mark.parametrize(
    ("argument", "message"),
    [("kv*", "matches no alias"), ("db[01-20]*", "matches no alias"), ("@missing", "can't be read"), ("@", "name")],
)
def test_an_argument_that_gives_no_host_is_refused(argument, message):
    with pytest.raises(InputError, match=message):
        expand_hosts(["db1", argument])


def test_known_hosts_stand_in_for_the_aliases_and_their_names_are_never_expanded():
    assert expand_hosts(["old*", "@home"], known=["Old box", "@home", "db1"]) == ["Old box", "@home"]
