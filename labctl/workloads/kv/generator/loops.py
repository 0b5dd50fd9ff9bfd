"""One process's load: at a fixed rate whatever the server does, or as fast as it answers.

A connection carries one request at a time, so that each costs the server its own read and write.
"""

import select
from abc import abstractmethod
from collections import deque
from random import Random
from time import monotonic
from typing import Iterator, NamedTuple

from .histogram import Histogram
from .keys import KEY, value_of
from .protocol import Client, Failure, Target, bulk, encode, unexpected

# Waking from a timer takes 10 to 100 µs, so the loop asks to be woken that much early and polls for the rest.
# The lead settles where two wake-ups in three are in time.
_LEAD_STEP_S = 1e-7
_LONGEST_LEAD_S = 1e-4


class Load(NamedTuple):
    """One process's share."""

    clients: int
    rate: float
    """0 for as fast as possible."""
    poisson: bool
    keys: int
    value_size: int
    read_percent: float
    seed: str


class IntervalStats:
    """What happened in one stretch of time."""

    def __init__(self) -> None:
        self.latency = Histogram()
        """From when a request was due until its answer."""
        self.service = Histogram()
        """From when it was sent."""
        self.lag = Histogram()
        """From when it could have been sent until it was: the generator's own fault."""
        self.queued = 0
        """Requests that were due while no connection was free."""
        self.unsent = 0
        self.cpu_s = 0.0

    def merge(self, other: "IntervalStats") -> None:
        self.latency.merge(other.latency)
        self.service.merge(other.service)
        self.lag.merge(other.lag)
        self.queued += other.queued
        self.unsent += other.unsent


class Connection:
    __slots__ = ("awaited", "due", "fd", "receive", "send", "sent")

    def __init__(self, target: Target) -> None:
        link = Client(target).socket
        link.settimeout(None)  # with a timeout, Python polls before each call
        self.fd, self.send, self.receive = link.fileno(), link.sendall, link.recv
        self.awaited = b""
        self.due = self.sent = 0.0

    def take_part(self, data: bytes) -> None:
        """For anything other than the whole of the awaited answer."""
        if not data:
            raise ConnectionResetError
        if not self.awaited.startswith(data):
            raise unexpected(data)
        self.awaited = self.awaited[len(data) :]


def _requests(load: Load) -> "Iterator[tuple[bytes, bytes]]":
    """Each request with the one answer that is right."""
    random = Random(load.seed).random
    value, key, keys, reads = value_of(load.value_size), KEY % 0, load.keys, load.read_percent / 100
    get, put = encode(b"GET", key).replace(key, KEY), encode(b"SET", key, value).replace(key, KEY)
    found = bulk(value)
    while True:
        number = int(random() * keys)
        yield (get % number, found) if random() < reads else (put % number, b"+OK\r\n")


def _gaps(load: Load) -> Iterator[float]:
    draw = Random(f"gaps {load.seed}").expovariate
    while True:
        yield draw(load.rate) if load.poisson else 1 / load.rate


class Loop:
    def __init__(self, target: Target, load: Load) -> None:
        self.load = load
        self.timeout_s = target.timeout_s
        self.idle = deque(Connection(target) for _ in range(load.clients))
        self.busy: dict[int, Connection] = {}
        self.requests = _requests(load)
        self.read_size = min(load.value_size + 256, 1 << 16)

    @abstractmethod
    def start(self, at: float) -> None: ...

    @abstractmethod
    def run(self, until: float, tally: IntervalStats) -> None: ...

    def check_progress(self) -> None:
        if any(monotonic() - connection.sent > self.timeout_s for connection in self.busy.values()):
            raise Failure(f"the server left a request unanswered for {self.timeout_s:g} s; it seems to hang")

    def finish(self, end: float, tally: IntervalStats) -> None:
        """Wait for the answers that are still out: a stall at the very end counts too."""
        while self.busy:
            self.check_progress()
            for fd in select.select(self.busy, (), (), 0.1)[0]:
                self.collect(self.busy[fd], tally)

    def collect(self, connection: Connection, tally: IntervalStats) -> float:
        """Read from a connection. Gives the time if that completed its answer, else 0."""
        data = connection.receive(self.read_size)
        now = monotonic()
        if data != connection.awaited:
            connection.take_part(data)
            return 0
        tally.latency.add(now - connection.due)
        tally.service.add(now - connection.sent)
        del self.busy[connection.fd]
        self.idle.append(connection)
        return now


class FixedRate(Loop):
    """An open loop: the schedule never waits for the server, and each request is timed from when it was due."""

    def start(self, at: float) -> None:
        self.gaps = _gaps(self.load)
        self.due = at
        self.next = next(self.requests)
        self.freed = 0.0
        """When a connection last came free while all were taken."""
        self.lead = 0.0

    def run(self, until: float, tally: IntervalStats) -> None:
        idle, busy, requests, gaps, wait_for = self.idle, self.busy, self.requests, self.gaps, select.select
        due, freed, lead = self.due, self.freed, self.lead
        request, answer = self.next
        longest_lead = min(_LONGEST_LEAD_S, 0.25 / self.load.rate)
        now = monotonic()
        while now < until:
            while idle and now >= due:
                connection = idle.popleft()
                connection.send(request)
                connection.awaited, connection.due, connection.sent = answer, due, now
                busy[connection.fd] = connection
                tally.lag.add(now - max(due, freed))
                tally.queued += freed > due
                request, answer = next(requests)
                due += next(gaps)
                now = monotonic()
            pause = (due - lead if idle and due < until else until) - now
            ready = wait_for(busy, (), (), pause if pause > 0 else 0)[0]
            for fd in ready:
                done = self.collect(busy[fd], tally)
                if done and len(idle) == 1:
                    freed = done
            now = monotonic()
            if pause > 0 and not ready:
                lead = min(lead + 2 * _LEAD_STEP_S, longest_lead) if now > due else max(lead - _LEAD_STEP_S, 0)
        self.due, self.freed, self.lead, self.next = due, freed, lead, (request, answer)

    def finish(self, end: float, tally: IntervalStats) -> None:
        """Requests that were due and never sent count with the time that they had waited by now."""
        super().finish(end, tally)
        if self.due < end:
            now, span = monotonic(), end - self.due
            tally.unsent = int(span * self.load.rate)
            steps = min(tally.unsent, 1000)
            for step in range(steps):
                times = tally.unsent * (step + 1) // steps - tally.unsent * step // steps
                tally.latency.add(now - self.due - span * step / steps, times)


class Peak(Loop):
    """A closed loop: each connection sends again as soon as it is answered."""

    def start(self, at: float) -> None:
        self.poller = select.epoll()
        for connection in self.idle:
            self.poller.register(connection.fd, select.EPOLLIN)

    def run(self, until: float, tally: IntervalStats) -> None:
        busy, requests, size, poll, record = (
            self.busy,
            self.requests,
            self.read_size,
            self.poller.poll,
            tally.latency.add,
        )
        now = monotonic()
        while self.idle:
            connection = self.idle.popleft()
            request, connection.awaited = next(requests)
            connection.due = connection.sent = monotonic()
            connection.send(request)
            busy[connection.fd] = connection
        while now < until:
            for fd, _ in poll(until - now, len(busy)):
                connection = busy[fd]
                data = connection.receive(size)
                if data != connection.awaited:
                    connection.take_part(data)
                    continue
                now = monotonic()
                request, connection.awaited = next(requests)
                connection.send(request)
                record(now - connection.sent)
                connection.due = connection.sent = now
            now = monotonic()
