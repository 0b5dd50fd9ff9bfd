"""A small Valkey client, with as much of the protocol (RESP) as the generator needs."""

import socket
import time
from typing import Any, Callable, NamedTuple

_MAX_LOADING_S = 1800


class GeneratorError(Exception):
    """An error that ends the generator. Its message is shown to the user."""


class ErrorReply(GeneratorError):
    """The server answered with an error."""


class Target(NamedTuple):
    """The server to connect to, and how to log in."""

    address: str
    """A socket's path, or `name:port`."""
    user: str
    password: str
    timeout_s: float


def encode(*arguments: bytes) -> bytes:
    """Return a command as it is sent to the server."""
    return b"*%d\r\n" % len(arguments) + b"".join(bulk_string(argument) for argument in arguments)


def bulk_string(data: bytes) -> bytes:
    """Return data as a bulk string: one argument of a command, or the reply to a GET."""
    return b"$%d\r\n%s\r\n" % (len(data), data)


def _open_socket(target: Target) -> socket.socket:
    if target.address.startswith("/"):
        sock = socket.socket(socket.AF_UNIX)
        sock.settimeout(target.timeout_s)
        try:
            sock.connect(target.address)
        except OSError:
            sock.close()
            raise
        return sock
    name, _, port = target.address.rpartition(":")
    sock = socket.create_connection((name.strip("[]"), int(port)), target.timeout_s)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock


class Client:
    """A connection that has logged in. Its methods are for the commands that are not timed."""

    def __init__(self, target: Target) -> None:
        try:
            self.socket = _open_socket(target)
        except OSError as error:
            raise GeneratorError(f"can't connect to {target.address}: {error.strerror or error}") from error
        self._replies = self.socket.makefile("rb")
        if target.password:
            self._log_in(target)

    def call(self, *arguments: bytes) -> Any:
        """Send one command and return its reply. Raise ErrorReply if that is an error."""
        self.socket.sendall(encode(*arguments))
        return self._read_reply()

    def info(self) -> "dict[str, str]":
        """Return the fields of the server's INFO."""
        lines = self.call(b"INFO").decode(errors="replace").splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def _log_in(self, target: Target) -> None:
        credentials = [text.encode(errors="surrogateescape") for text in (target.user, target.password) if text]
        try:
            self.call(b"AUTH", *credentials)
        except ErrorReply as error:
            # A server that doesn't know AUTH repeats its arguments, and the password must not be shown.
            raise ErrorReply(str(error).partition(", with args")[0]) from None

    def _read_reply(self) -> Any:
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
            if kind == b"$":
                return self._replies.read(number + 2)[:-2]
            return [self._read_reply() for _ in range(number)]
        raise unexpected_reply(line)


def unexpected_reply(reply: bytes) -> GeneratorError:
    """Return the error for a reply that is not the expected one."""
    text = reply[:200].partition(b"\r\n")[0].decode("ascii", "replace")
    if text == "$-1":
        return GeneratorError("a key that was loaded is gone; the server evicted it, or someone deleted it")
    if text.startswith("-"):
        return ErrorReply(f"the server answered: {text[1:]}")
    return GeneratorError(f"the server sent {text[:40]!r}, which is not the expected answer")


def connect_when_ready(target: Target, wait_s: float, on_wait: Callable[[], None]) -> Client:
    """Connect to a server that has just been started. Wait `wait_s` for it to listen, and then while it loads data."""
    deadline = time.monotonic() + wait_s
    while True:
        try:
            client = Client(target)
            client.call(b"PING")
            return client
        except ErrorReply as error:
            if "answered: LOADING" not in str(error) or time.monotonic() > deadline + _MAX_LOADING_S:
                raise
        except GeneratorError:
            if time.monotonic() > deadline:
                raise
        on_wait()
        time.sleep(0.1)
