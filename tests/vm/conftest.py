"""The QEMU guest as a host. Each test file gets its own, so `-n 2 --dist loadfile` runs two side by side."""

import pytest

from tests.support.guest import Guest
from tests.support.guest_checks import state_of
from tests.support.guest_machines import HASWELL


@pytest.fixture(scope="module")
def running_guest(request, tmp_path_factory):
    with Guest(tmp_path_factory.mktemp("guest"), getattr(request.module, "MACHINE", HASWELL)) as guest:
        yield guest, state_of(guest)


@pytest.fixture
def guest(running_guest, isolated, monkeypatch):
    """Make `guest` a host name, and check after the test that the guest is as it was found."""
    guest, as_found = running_guest
    monkeypatch.setenv("LABCTL_SSH_CONFIG", str(guest.config))
    yield guest
    assert state_of(guest) == as_found
