import pytest

from labctl.errors import InputError
from labctl.toggles.catalogue.lookup import toggle_for
from labctl.toggles.kinds.registry import TOGGLES
from labctl.toggles.profiles import each_profiles, merge_toggles, normalise_toggle, parse_toggles
from tests.toggles.machines import SKYLAKE_OFF, machine, zen


@pytest.mark.parametrize(
    ("name", "value", "checked"),
    [
        ("PTI", "Off", ("pti", "off")),
        ("process-ssbd", True, ("process_ssbd", "on")),
        ("smt", 0, ("smt", "off")),
        ("thp", False, ("thp", "never")),
        ("hugepages", 1, ("hugepages", "1")),
        ("hugepages", 0, ("hugepages", "off")),
        ("hugepages", "8 gb", ("hugepages", "8GB")),
        ("spec_rstack_overflow", "safe_ret", ("spec_rstack_overflow", "safe-ret")),
        ("spectre_v2", "eibrs, retpoline", ("spectre_v2", "eibrs,retpoline")),
        ("mitigations", "auto,no-guest-host,nosmt", ("mitigations", "auto,nosmt,no_guest_host")),
        ("kernel", "5.14.0-70.el9.x86_64+RT", ("kernel", "5.14.0-70.el9.x86_64+RT")),
        ("cmdline", ' mem=32G   dyndbg="file A.c  +p" ', ("cmdline", 'mem=32G dyndbg="file A.c  +p"')),
    ],
)
def test_a_toggle_has_one_spelling(name, value, checked):
    assert normalise_toggle(name, value) == checked
    assert normalise_toggle(*checked) == checked


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("ptii", "off", "did you mean 'pti'"),
        ("meltdown", "off", "did you mean 'pti'"),
        ("spec_store_bypass_disable", "on", "did you mean 'spec_store_bypass'"),
        ("pti", "of", "did you mean 'off'"),
        ("smt", "forceoff", "can't be 'forceoff'"),
        ("pti", ["on", "off"], "one value"),
        ("hugepages", True, "a number of pages"),
        ("hugepages", -4, "a number of pages"),
        ("hugepages", 1.5, "a number of pages"),
        ("governor", "a;b", "can't be"),
        ("kernel", "../vmlinuz", "uname -r"),
        ("mitigations", "auto,no_user", "no_user_user"),
        ("cmdline", "a\nb", "line break"),
        ("cmdline", 'a="b', "never closed"),
        ("cmdline", "a -- b", "lone --"),
        ("cmdline", "labctl.boot=1", "labctl sets"),
        ("cmdline", "initrd=/other", "boot loader"),
        ("cmdline", " ", "empty"),
    ],
)
def test_a_wrong_toggle_gets_advice(name, value, advice):
    with pytest.raises(ValueError, match=advice):
        normalise_toggle(name, value)


def test_every_listed_value_is_accepted():
    for toggle in TOGGLES.values():
        assert [normalise_toggle(toggle.name, value)[1] for value in toggle.values] == list(toggle.values)


def test_toggles_are_parsed_with_quotes_and_cmdline_values_are_joined():
    parsed = parse_toggles('pti=off cmdline="mem=1G quiet" cmdline=x=1')
    assert parsed == {"pti": "off", "cmdline": "mem=1G quiet x=1"}
    assert merge_toggles(parsed, {"pti": "on", "cmdline": "y"}) == {"pti": "on", "cmdline": "mem=1G quiet x=1 y"}


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("nopti", "pti=off"),
        ("pcid", "pcid=off"),
        ("pti=on pti=off", "twice"),
        ('cmdline="a', "quotation"),
        ("", "no t"),
    ],
)
def test_wrong_text_is_bad_input(text, advice):
    with pytest.raises(InputError, match=advice):
        parse_toggles(text)


def test_each_has_one_profile_for_each_active_mitigation_or_group():
    def singles(facts):
        names = [profile.name for profile in each_profiles(facts)]
        assert names[:2] == ["as-is", "all-off"]
        return {name.removeprefix("no-") for name in names[2:]}

    everywhere = {"spectre_v1", "spectre_v2", "spectre_v2_user", "spec_store_bypass"}
    assert singles(machine()) == everywhere | {"pti", "l1tf", "mds", "retbleed"}
    assert singles(zen()) == everywhere | {"spec_rstack_overflow", "tsa"}
    assert singles(machine(SKYLAKE_OFF)) == set()


def test_each_switchable_file_has_its_toggle():
    found = [toggle_for(name) for name in ("meltdown", "spectre_v2", "tsa", "old_microcode")]
    assert found == ["pti", "spectre_v2", "tsa", None]
