"""What the runner gives a workload, for tests that run one without the runner."""

from labctl.hosts.facts.read import read_facts
from labctl.servers.spec import ServerSpec
from labctl.workloads.base import WorkloadContext


class Said(list):
    """A `WorkloadContext.say` that remembers."""

    def __call__(self, text):
        self.append(text)


async def make_bench(host, load_host=None, kept=None, **server):
    """The keywords are those of `[server]`. `bench.say` is a list of what was said."""
    facts = await read_facts(host)
    load_facts = await read_facts(load_host) if load_host else facts
    kept = {} if kept is None else kept
    return WorkloadContext(host, facts, load_host or host, load_facts, ServerSpec(**server), 1, kept, Said())


class RecordingTrial:
    """`prefix` stands before the server's command. `on_begin` is awaited with the server's pid, to cause faults."""

    def __init__(self, prefix=(), on_begin=None):
        self.prefix, self.on_begin = list(prefix), on_begin
        self.calls = []
        self.samples = []
        self.verified_pid = self.server_pid = self.command = self.output = None

    def wrap(self, argv):
        return [*self.prefix, *argv]

    async def verify(self, pid):
        self.calls.append("verify")
        self.verified_pid = pid

    async def begin(self, server_pid):
        self.calls.append("begin")
        self.server_pid = server_pid
        if self.on_begin:
            await self.on_begin(server_pid)

    def sample(self, sample):
        self.samples.append(sample)

    async def end(self):
        self.calls.append("end")

    def keep(self, command, output):
        self.calls.append("keep")
        self.command, self.output = command, output
