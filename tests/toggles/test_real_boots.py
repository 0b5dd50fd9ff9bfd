"""The plan's predictions against what real kernels reported in the guest matrix, without booting anything."""

import pytest

from labctl.toggles.profiles import parse_toggles
from tests.support.guest_machines import MATRIX
from tests.toggles.real_boots import Recording


@pytest.mark.parametrize("name", MATRIX)
def test_the_kernel_reported_what_the_plan_predicts(name):
    recording = Recording.read(name)
    disagreements = {text: recording.disagreements(parse_toggles(text), now) for text, now in recording.boots.items()}
    assert disagreements == {text: [] for text in recording.boots}


@pytest.mark.parametrize("name", MATRIX)
def test_every_toggle_that_changes_the_guest_was_booted(name):
    recording = Recording.read(name)
    booted = {toggle for text in recording.boots for toggle in parse_toggles(text).items()}
    assert {*recording.changing_toggles()} <= booted, "run LABCTL_TEST_RECORD=1 make test-matrix"


@pytest.mark.parametrize(
    ("toggles", "reason"),
    [
        ("tsx=on", "no control of TSX"),
        ("retbleed=auto,nosmt", "leaves this CPU vulnerable"),
        ("indirect_target_selection=vmexit", "keeps the whole mitigation"),
    ],
)
def test_what_the_emulated_skylake_ignores_is_refused_before_any_reboot(toggles, reason):
    [toggle] = Recording.read("skylake-6.12").plan(parse_toggles(toggles)).toggles
    assert (toggle.outcome, reason in toggle.reason) == ("unsupported", True)
