"""The generator's command line. It prints one JSON object on each line, named by its `event`."""

import argparse
import json
import signal
import sys
import time
from typing import Callable

from . import keys
from .loops import Load
from .processes import explain, generate
from .protocol import Client, Failure, Refusal, Target, connect_when_ready

# Those that change what a request costs. Never all of them: some hold passwords.
_SETTINGS = (b"appendonly", b"appendfsync", b"save", b"io-threads", b"maxmemory", b"maxmemory-policy", b"hz")
_INFO = ("server_name", "valkey_version", "redis_version", "redis_build_id", "process_id", "mem_allocator")


def report(event: str, **fields: object) -> None:
    print(json.dumps(dict(event=event, **fields), separators=(",", ":")), flush=True)


def _progress(event: str) -> Callable[[float], None]:
    """Reports once a second, which also shows that the generator is alive."""
    last = time.monotonic()

    def tell(share: float) -> None:
        nonlocal last
        if time.monotonic() - last >= 1:
            last = time.monotonic()
            report(event, percent=int(100 * share))

    return tell


def _settings(client: Client) -> "dict[str, str]":
    try:
        pairs = [client.call(b"CONFIG", b"GET", name) for name in _SETTINGS]
    except Refusal:
        return {}
    return {pair[0].decode(): pair[1].decode(errors="replace") for pair in pairs if pair}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="labctl's load generator for Valkey")
    parser.add_argument("--version", action="version", version="Python " + sys.version.split()[0])
    parser.add_argument("action", choices=["check", "load", "run"])
    parser.add_argument("--hold", action="store_true", help="after loading, wait for SIGTERM and remove the keys")
    parser.add_argument("--wait", type=float, default=0, help="seconds that the server may take to start listening")
    parser.add_argument("--address", required=True, help="a socket's path, or name:port")
    parser.add_argument("--user", default="")
    parser.add_argument("--password-file")
    parser.add_argument("--timeout", type=float, default=10, help="seconds that the server may stay silent")
    parser.add_argument("--keys", type=int, default=1000)
    parser.add_argument("--value-size", type=int, default=100)
    parser.add_argument("--read-percent", type=float, default=100)
    parser.add_argument("--rate", type=float, default=0, help="requests a second; 0 for as many as possible")
    parser.add_argument("--arrivals", choices=["even", "poisson"], default="even")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--warmup", type=float, default=0)
    parser.add_argument("--duration", type=float, default=1)
    parser.add_argument("--seed", default="0")
    return parser


def _run(options: argparse.Namespace, target: Target) -> None:
    mix = (options.keys, options.value_size, options.read_percent)
    load = Load(options.clients, options.rate, options.arrivals == "poisson", *mix, options.seed)
    generate(target, load, options.processes, options.warmup, options.duration, report)


def _load(options: argparse.Namespace, target: Target) -> None:
    waiting = _progress("waiting")
    client = connect_when_ready(target, options.wait, lambda: waiting(0))
    keys.check(client, options.keys, options.value_size, _progress("checking"))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        if options.action == "load":
            keys.load(client, options.keys, options.value_size, _progress("loading"))
        info = client.info()
        report("server", info={name: info[name] for name in _INFO if name in info}, settings=_settings(client))
        while options.hold:
            signal.pause()
    finally:
        if options.hold:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            keys.remove(Client(target), lambda share: None)  # in silence, since the link may be gone


def main() -> int:
    options = _parser().parse_args()
    target = Target(options.address, options.user, "", options.timeout)
    try:
        if options.password_file:
            with open(options.password_file, encoding="utf-8", errors="surrogateescape", newline="") as file:
                target = target._replace(password=file.read())
        (_run if options.action == "run" else _load)(options, target)
    except (Failure, OSError) as error:
        report("failed", error=explain(error, target))
        return 1
    return 0
