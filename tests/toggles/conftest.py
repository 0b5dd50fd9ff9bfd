import pytest

from tests.toggles.stand_in import RHEL7, RHEL8, StandIn


def _stand_in(kernel):
    async def fixture(fresh_host_dir):
        host = StandIn(fresh_host_dir, kernel)
        async with host:
            yield host
        host.stop_lease()

    return fixture


rhel7 = pytest.fixture(_stand_in(RHEL7), name="rhel7")
rhel8 = pytest.fixture(_stand_in(RHEL8), name="rhel8")
