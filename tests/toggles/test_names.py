"""The spelling of toggle names with dots."""

import pytest

from labctl.errors import InputError
from labctl.recipe.loading import open_document
from labctl.toggles.names import member_of

WORKLOAD = '[[workloads]]\nkind = "pgbench"\n'


def profiles_of(tmp_path, text, *settings):
    path = tmp_path / "recipe.toml"
    path.write_text(WORKLOAD + text)
    return open_document(str(path), settings).data["profiles"]


@pytest.mark.parametrize(
    "text",
    [
        '[profiles.a]\nsysctl."net.ipv4.conf.Br-0.forwarding" = 1',
        '[profiles.a]\n"SYSCTL.net.ipv4.conf.Br-0.forwarding" = 1',
        "[profiles.a]\nSysctl.net.ipv4.conf.Br-0.forwarding = 1",
        "[profiles.a.sysctl.net.ipv4]\nconf = { Br-0 = { forwarding = 1 } }",
    ],
)
def test_every_way_to_nest_a_name_gives_one_key(tmp_path, text):
    assert profiles_of(tmp_path, text) == {"a": {"sysctl.net.ipv4.conf.Br-0.forwarding": 1}}


def test_a_name_given_twice_is_an_error(tmp_path):
    with pytest.raises(InputError, match=r"'sysctl\.vm\.a' is given twice"):
        profiles_of(tmp_path, '[profiles.a]\nsysctl.vm.a = 1\n"sysctl.vm.a" = 2')


def test_set_tells_a_profile_with_dots_from_a_toggle_with_dots(tmp_path):
    text = '[profiles.v1]\nsysctl.vm.a = 1\n[profiles."v1.5"]'
    found = profiles_of(tmp_path, text, 'profiles.v1.sysctl."vm.a"=2', "profiles.v1.5.server.settings.DateStyle=iso")
    assert found == {"v1": {"sysctl.vm.a": 2}, "v1.5": {"server.settings.DateStyle": "iso"}}


def test_a_member_keeps_its_spelling():
    assert member_of("server.settings", 'Server.Settings."io-Threads"') == "io-Threads"
    assert member_of("sysctl", "sysctl.vm.swappiness") == "vm.swappiness"
    assert [member_of("sysctl", name) for name in ("sysctl", "sysctl.", "sysctls.a")] == [None] * 3
