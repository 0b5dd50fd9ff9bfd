"""The kernel command line that is planned for a profile."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labctl.toggles.catalogue.lookup import parameters_for
from labctl.toggles.catalogue.parameters import requested_mode
from labctl.toggles.cmdline import CommandLine, split_arguments
from tests.toggles.machines import BASE, SKYLAKE_OFF, changes, machine, plan, zen

BUFFERS_OFF = "mds=off tsx_async_abort=off mmio_stale_data=off reg_file_data_sampling=off"


@pytest.mark.parametrize(
    ("found", "profile", "wanted"),
    [
        ("a console=1 console=2", "pti=off", "a console=1 console=2 nopti"),
        ("a pti=on b", "pti=off", "a b nopti"),
        ('a="x pti=on y" -- init-argument', "pti=off", 'a="x pti=on y" nopti -- init-argument'),
        ("a -- spectre_v2=on b", "spectre_v2=off", "a spectre_v2=off -- b"),
        ("spec-store-bypass-disable=on", "spec_store_bypass=off", "spec_store_bypass_disable=off"),
        ("initrd=\\x\\y a", "pcid=off", "a nopcid"),
        ("a", "mds=off", f"a {BUFFERS_OFF}"),
        ("a", "spectre_v2=force", "a spectre_v2=on"),
        ("a", "retbleed=stuff", "a retbleed=stuff spectre_v2=retpoline"),
        ("a", "ibrs=off", "a spectre_v2=retpoline"),
        ("a", "ibrs=off retpoline=off", "a spectre_v2=off"),
        ("a", "ibpb=off", "a spectre_v2_user=off"),
        ("nopcid mds=full nosmt a", "mitigations=off", "nopcid nosmt a mitigations=off"),
        ("nopcid mds=full nosmt tsx=on a", "all-off", "a mitigations=off"),
        ("nopcid mitigations=off nospectre_v1 a", "default", "a"),
        ("nopcid mitigations=off a", "mitigations=on", "nopcid a mitigations=auto"),
        ("a", "mitigations=auto,nosmt", "a mitigations=auto,nosmt"),
        ("mem=2G quiet", "cmdline='mem=1G quiet'", "mem=2G quiet mem=1G"),
        ("pti=on a", "cmdline=nopti", "a nopti"),
    ],
)
def test_conflicting_arguments_are_removed_and_the_rest_keep_their_order(found, profile, wanted):
    assert plan(machine(cmdline=found, kernel="6.12.48"), profile).cmdline == wanted


def test_the_plan_lists_what_was_removed_and_added():
    planned = plan(machine(cmdline="a pti=on"), "pti=off pcid=off")
    assert (planned.removed, planned.added) == (("pti=on",), ("nopti", "nopcid"))


@pytest.mark.parametrize(
    ("facts", "profile"),
    [
        (machine(), "mitigations=off pti=on"),
        (machine(SKYLAKE_OFF, cmdline=f"{BASE} mitigations=off"), "pti=on"),
        (machine(SKYLAKE_OFF, cmdline=f"{BASE} mitigations=auto,no_user_kernel,no_guest_host"), "pti=on"),
    ],
)
def test_all_off_but_one_is_written_as_single_arguments(facts, profile):
    arguments = plan(facts, profile).cmdline.split()
    assert {"nospectre_v1", "spectre_v2=off", "l1tf=off", "retbleed=off"} <= {*arguments}
    assert not [
        argument
        for argument in arguments
        if argument.startswith("mitigations") or argument in ("nopti", "pti=off", "nopcid")
    ]


def test_all_off_but_one_keeps_on_what_that_one_depends_on():
    off = machine(SKYLAKE_OFF, cmdline="mitigations=off")
    assert not {*BUFFERS_OFF.split()} & {*plan(off, "mds=on").cmdline.split()}
    assert not {"spectre_v2=off", "retbleed=off"} & {*plan(off, "spectre_v2=on").cmdline.split()}
    assert "spectre_v2=off" not in plan(off, "spectre_v2_user=on").cmdline.split()
    assert "retbleed=off" in plan(zen(), "mitigations=off spectre_v2=on").cmdline.split()


def test_if_one_profile_reboots_all_do_and_otherwise_none():
    assert [profile.cmdline for profile in changes(machine(), "as-is", "pti=off").profiles] == [BASE, f"{BASE} nopti"]
    without = changes(zen(), "as-is", "pti=off", "thp=never")
    assert (without.reboots, [profile.cmdline for profile in without.profiles]) == (False, [None] * 3)


def test_labctls_own_arguments_are_not_part_of_a_command_line():
    line = CommandLine.parse("BOOT_IMAGE=/x a labctl.boot=1 systemd.wants=y panic=10 -- b")
    assert str(line) == "a -- b"


_PARAMETERS = parameters_for(machine())
_MODES = [mode for parameter in _PARAMETERS.values() for mode in parameter.modes.values()]
_ARGUMENTS = sorted({argument for mode in _MODES for argument in mode.arguments.split()})
_UNRELATED = ["console=tty0", 'x="a nopti"', "ro", "mem=1G"]


def unrelated(arguments):
    return [argument for argument in arguments if argument in _UNRELATED]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.sampled_from([*_ARGUMENTS, *_UNRELATED * 10, *["mitigations=off"] * 10]), max_size=8),
    st.sampled_from(["pti", "spectre_v1", "spectre_v2", "spectre_v2_user", "mds", "l1tf", "retbleed"]),
    st.sampled_from(["on", "off"]),
)
def test_from_any_line_the_new_one_asks_for_the_toggle_and_keeps_unrelated_arguments(arguments, name, value):
    facts = machine(cmdline=" ".join(arguments))
    without_toggle, planned = changes(facts, "pcid=off", f"pcid=off {name}={value}").profiles
    parameter = _PARAMETERS[name]
    mode = requested_mode(parameter, _PARAMETERS, CommandLine.parse(planned.cmdline))
    if name == "retbleed" and "spectre_v2" in planned.toggles[1].reason and planned.toggles[1].outcome != "changes":
        # Some modes of Spectre v2 decide Retbleed's. Its own argument then does nothing, so it is not booted.
        assert planned.cmdline == without_toggle.cmdline
    else:
        assert parameter.modes[mode].arguments == parameter.modes[value].arguments
    assert unrelated(split_arguments(planned.cmdline)) == unrelated(arguments)
