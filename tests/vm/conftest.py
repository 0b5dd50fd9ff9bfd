"""Each file gets a guest of its own, so `-n 2 --dist loadfile` runs two side by side."""

import pytest

from tests.support.guest import Guest
from tests.support.guest_checks import state_of


@pytest.fixture(scope="module")
def booted(request, tmp_path_factory):
    with Guest(tmp_path_factory.mktemp("guest"), **getattr(request.module, "GUEST", {})) as guest:
        yield guest, state_of(guest)


@pytest.fixture
def guest(booted, isolated, monkeypatch):
    """Makes `guest` a host. Whatever a test does, it must end as it was found."""
    guest, as_found = booted
    monkeypatch.setenv("LABCTL_SSH_CONFIG", str(guest.config))
    yield guest
    assert state_of(guest) == as_found
