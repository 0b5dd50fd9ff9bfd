import pytest

from labctl.errors import RunFailed
from labctl.servers import process
from tests.support.workloads import make_context


async def test_no_server_is_root_or_in_its_groups(host):
    context = await make_context(host)
    user, *groups = (await host.output(process.server_command(context, ["sh", "-c", "id -u; id -G"], None))).split()
    assert user != "0"
    if context.facts.uid == 0:
        assert "0" not in groups


async def test_a_server_that_ends_or_stays_silent_is_not_ready(local):
    async with local.start("echo no such setting; exit 1") as job:
        with pytest.raises(RunFailed, match="did not start: no such setting"):
            await process.wait_for_line(job, "ready", 600, "the server")
    async with local.start(["sleep", "600"]) as job:
        with pytest.raises(RunFailed, match="was not ready"):
            await process.wait_for_line(job, "ready", 0.1, "the server")
