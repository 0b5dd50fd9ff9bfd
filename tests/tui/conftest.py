import pytest

from labctl.history.store import History
from tests.tui.standins import Worker


@pytest.fixture
def worker():
    """An experiment on the stand-in `db1`, in the second run of its fourth round."""
    with History() as history:
        worker = Worker(history, run_s=12)
        worker.advance(10 * 12 + 8)
        yield worker
        worker.die()
