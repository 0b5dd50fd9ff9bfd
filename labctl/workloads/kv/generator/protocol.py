"""As much of Valkey's protocol as the generator needs."""

import socket
import time
from typing import Any, Callable, NamedTuple, Sequence

_LONGEST_LOADING_S = 1800


class Failure(Exception):
    """Ends the generator. The message is shown to the user."""


class Refusal(Failure):
    """The server answered with an error."""


class Target(NamedTuple):
    address: str
    """A socket's path, or `name:port`."""
    user: str
    password: str
    timeout_s: float


def encode(*words: bytes) -> bytes:
    return b"*%d\r\n" % len(words) + b"".join(bulk(word) for word in words)


def bulk(word: bytes) -> bytes:
    return b"$%d\r\n%s\r\n" % (len(word), word)


def _open(target: Target) -> socket.socket:
    if target.address.startswith("/"):
        link = socket.socket(socket.AF_UNIX)
        link.settimeout(target.timeout_s)
        try:
            link.connect(target.address)
        except OSError:
            link.close()
            raise
        return link
    name, _, port = target.address.rpartition(":")
    link = socket.create_connection((name.strip("[]"), int(port)), target.timeout_s)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return link


class Client:
    """A connection that has logged in, for all that isn't timed."""

    def __init__(self, target: Target) -> None:
        try:
            self.socket = _open(target)
        except OSError as error:
            raise Failure(f"can't connect to {target.address}: {error.strerror or error}") from error
        self._replies = self.socket.makefile("rb")
        if target.password:
            self._log_in(target)

    def call(self, *words: bytes) -> Any:
        return self.pipeline([encode(*words)])[0]

    def pipeline(self, requests: Sequence[bytes]) -> "list[Any]":
        self.socket.sendall(b"".join(requests))
        return [self._reply() for _ in requests]

    def info(self) -> "dict[str, str]":
        lines = self.call(b"INFO").decode(errors="replace").splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def _log_in(self, target: Target) -> None:
        words = [word.encode(errors="surrogateescape") for word in (target.user, target.password) if word]
        try:
            self.call(b"AUTH", *words)
        except Refusal as error:
            # A server that doesn't know AUTH repeats its arguments.
            raise Refusal(str(error).partition(", with args")[0]) from None

    def _reply(self) -> Any:
        line = self._replies.readline(1 << 16)
        kind, rest = line[:1], line[1:].rstrip()
        if not line:
            raise ConnectionResetError
        if kind == b"+":
            return rest
        if kind in (b":", b"$", b"*") and rest.lstrip(b"-").isdigit():
            number = int(rest)
            if kind == b":":
                return number
            if number < 0:
                return None
            return self._replies.read(number + 2)[:-2] if kind == b"$" else [self._reply() for _ in range(number)]
        raise unexpected(line)


def unexpected(reply: bytes) -> Failure:
    text = reply[:200].partition(b"\r\n")[0].decode("ascii", "replace")
    if text == "$-1":
        return Failure("a key that was loaded is gone; the server evicted it, or someone deleted it")
    if text.startswith("-"):
        return Refusal(f"the server answered: {text[1:]}")
    return Failure(f"the server sent {text[:40]!r}, which is not the answer that was due")


def connect_when_ready(target: Target, wait_s: float, waiting: Callable[[], None]) -> Client:
    """Waits for a server that has just been started: for its socket, then for as long as it reads its data."""
    deadline = time.monotonic() + wait_s
    while True:
        try:
            client = Client(target)
            client.call(b"PING")
            return client
        except Refusal as error:
            if "answered: LOADING" not in str(error) or time.monotonic() > deadline + _LONGEST_LOADING_S:
                raise
        except Failure:
            if time.monotonic() > deadline:
                raise
        waiting()
        time.sleep(0.1)
