"""The shared records."""

from labctl.model.results import HostState, format_toggles
from labctl.toggles.profiles import parse_toggles


def test_toggles_as_text_can_be_given_back_to_labctl():
    toggles = {"pti": "off", "mitigations": "auto,nosmt", "cmdline": "mem=32G quiet"}
    assert format_toggles(toggles) == "pti=off mitigations=auto,nosmt cmdline='mem=32G quiet'"
    assert parse_toggles(format_toggles(toggles)) == toggles


def test_state_with_missing_and_unknown_keys_is_read():
    assert HostState.from_json({"exposed": ["mds"], "added_later": 1}) == HostState(exposed=("mds",))
