import pytest

from labctl.history.store import History


@pytest.fixture
def history():
    with History() as opened:
        yield opened
