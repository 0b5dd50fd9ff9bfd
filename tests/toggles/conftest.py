"""The stand-in hosts `rhel7` and `rhel8`."""

import pytest

from tests.toggles.stand_in import RHEL7, RHEL8, StandIn


def _stand_in_fixture(name, kernel):
    @pytest.fixture(name=name)
    async def fixture(fresh_host_dir):
        host = StandIn(fresh_host_dir, kernel)
        async with host:
            yield host
        host.stop_lease()

    return fixture


rhel7 = _stand_in_fixture("rhel7", RHEL7)
rhel8 = _stand_in_fixture("rhel8", RHEL8)
