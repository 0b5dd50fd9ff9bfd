"""What holds for every command line, and for every profile on every simulated host."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from labctl.analysis.exposure import exposure
from labctl.errors import InputError
from labctl.toggles.catalogue.x86 import X86
from labctl.toggles.cmdline import MAX_LINE_BYTES, CommandLine, check_arguments, split_arguments
from labctl.toggles.preflight_result import Preflight
from labctl.toggles.profiles import each_profiles, parse_toggles
from labctl.toggles.verify import host_state, mismatches
from tests.toggles.machines import BASE, changes
from tests.toggles.simulated_kernel import CPUS, KERNELS, boot

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=HealthCheck)
PIECES = [
    "a",
    "pti",
    "=",
    "off",
    " ",
    "  ",
    "\t",
    '"',
    "--",
    "-",
    "_",
    "é",
    "\\",
    "'",
    "initrd",
    "labctl.boot=",
    "mem=1",
]
LINES = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@seeded
@given(LINES)
def test_a_line_is_split_at_the_spaces_outside_quotes(text):
    arguments, in_quotes = [""], False
    for character in text:
        in_quotes ^= character == '"'
        if character in " \t" and not in_quotes:
            arguments.append("")
        else:
            arguments[-1] += character
    assert split_arguments(text) == tuple(filter(None, arguments))


@seeded
@given(LINES)
def test_a_parsed_line_is_written_so_that_it_parses_the_same(text):
    line = CommandLine.parse(text)
    assert CommandLine.parse(str(line)) == line
    assert line.missing_from(line) == ()


@seeded
@given(LINES.filter(lambda text: text.count('"') % 2 == 0), LINES)
def test_accepted_arguments_reach_the_kernel_and_leave_the_others_alone(found, text):
    try:
        arguments = split_arguments(check_arguments(text))
    except ValueError as error:
        assert str(error).startswith("cmdline ")
        return
    line = CommandLine.parse(found)
    booted = CommandLine.parse(str(line.adding(arguments)))
    assert (booted.arguments, booted.init_arguments) == (line.arguments + arguments, line.init_arguments)


def test_a_cmdline_past_the_limit_is_refused_with_the_limit():
    assert check_arguments("a" * MAX_LINE_BYTES)
    for text in ("a" * (MAX_LINE_BYTES + 1), "é" * 1000, "a " * 10_000):
        with pytest.raises(InputError, match=r"^cmdline is over 1,800 bytes"):
            parse_toggles(f"cmdline='{text}'")


# The model has no TSX, INVPCID, SRBDS, GDS or KVM.
_NOT_MODELLED = ("tsx", "invpcid", "srbds", "gather_data_sampling", "itlb_multihit", "tsx_async_abort")
SINGLES = [f"{row.name}={value}" for row in X86 if row.name not in _NOT_MODELLED for value in row.values]
GENERAL = ["mitigations=off", "mitigations=on", "mitigations=force"]
VECTORS = [
    f"mitigations=auto,{options}"
    for options in (
        *("no_user_kernel", "no_user_user", "no_guest_host", "no_cross_thread", "nosmt,no_guest_guest"),
        *("no_user_kernel,no_guest_host", "no_guest_host,no_guest_guest", "no_user_kernel,no_user_user"),
    )
]
FOUND = ["", "", "", "mitigations=off", "nopti spectre_v2=retpoline", "mitigations=auto,nosmt", "spectre_v2=off"]


def check_profile(cpu, kernel, found_arguments, text):
    """Boot a profile's plan on the simulated kernel, and check all that the plan promised."""
    options = {"preflight": Preflight(attack_vectors=kernel == "6.18.2"), "skip": True}
    found = boot(cpu, kernel, f"{BASE} {found_arguments}")
    as_is, planned = changes(found, "as-is", text, **options).profiles
    now = boot(cpu, kernel, planned.cmdline) if planned.cmdline else found
    if "No microcode" in (problems := " ".join(mismatches(planned, found, now))):
        # While a mitigation is off, nothing shows that its microcode is missing. Only verification can tell.
        assert found.vulnerabilities["reg_file_data_sampling"].text == "Vulnerable", problems
        return
    assert mismatches(planned, found, now) == []

    state, baseline = host_state(planned, now), host_state(as_is, found)
    assert {*exposure(state, {}, baseline, {}).exposes} <= {*planned.exposes}
    if planned.same_as:
        assert state.protections == baseline.protections

    if in_effect := " ".join(f"{name}={value}" for name, value in planned.in_effect.items()):
        again = changes(now, in_effect, **options).profiles[0]
        assert [toggle for toggle in again.toggles if toggle.outcome != "no_effect"] == []

    line = CommandLine.parse(now.cmdline)
    undone = line.without(planned.added.__contains__).adding(planned.removed)
    assert sorted(undone.arguments) == sorted(CommandLine.parse(found.cmdline).arguments)
    assert boot(cpu, kernel, str(undone)).vulnerabilities == found.vulnerabilities


@seeded
@given(
    st.sampled_from(sorted(CPUS)),
    st.sampled_from(KERNELS),
    st.sampled_from(FOUND),
    st.lists(
        st.sampled_from(SINGLES) | st.sampled_from(GENERAL + VECTORS),
        min_size=1,
        max_size=3,
        unique_by=lambda toggle: toggle.partition("=")[0],
    ),
)
def test_a_booted_profile_verifies_exposes_what_was_said_and_needs_no_further_change(cpu, kernel, found, toggles):
    check_profile(cpu, kernel, found, " ".join(toggles))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("cpu", CPUS)
def test_so_does_every_profile_of_each(cpu, kernel):
    for profile in each_profiles(boot(cpu, kernel, BASE))[1:]:
        check_profile(cpu, kernel, "", " ".join(f"{name}={value}" for name, value in profile.toggles.items()))
