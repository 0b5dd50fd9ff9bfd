"""Hosts' facts, as `labctl inspect` gets and prints them."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from labctl.errors import HostError
from labctl.hosts.facts.read import Facts, read_facts
from labctl.hosts.facts.warnings import FLAG_MEANINGS, host_warnings
from labctl.hosts.host import Host
from labctl.hosts.login import Login, parse_address
from labctl.text import pluralise
from labctl.toggles.restore.record import is_unrestored, unrestored_notice
from labctl.units import format_size


async def read_hosts(names: Sequence[str], login: Login) -> dict[str, Facts | HostError]:
    async def read(name: str) -> Facts | HostError:
        try:
            async with Host(name, login) as host:
                return await read_facts(host)
        except HostError as error:
            return error

    names = list(dict.fromkeys(names))
    for name in names:
        parse_address(name)
    return dict(zip(names, await asyncio.gather(*map(read, names)), strict=True))


def facts_json(name: str, facts: Facts) -> dict[str, Any]:
    fields = {key: value for key, value in asdict(facts).items() if key != "files"}
    warnings = [*filter(None, [unrestored_notice(name, facts)]), *host_warnings(facts)]
    return {"host": name, **fields, "restored": not is_unrestored(facts), "warnings": warnings}


def facts_text(name: str, facts: Facts) -> str:
    parts = ((facts.cpus, "CPU"), (facts.cores, "core"), (facts.sockets, "socket"))
    huge = f"{facts.hugepages} of {format_size(facts.hugepage_bytes)}" if facts.hugepage_bytes else None
    rows = {
        "CPU": facts.model and f"{facts.model} ({facts.arch or 'unknown architecture'})",
        "topology": ", ".join(pluralise(number, noun) for number, noun in parts if number),
        "SMT": facts.smt,
        "memory": facts.memory_bytes and format_size(facts.memory_bytes),
        "huge pages": "; ".join(filter(None, [huge, facts.thp and f"transparent: {facts.thp}"])),
        "governor": facts.governor,
        "turbo": {True: "on", False: "off", None: None}[facts.turbo],
        "virtualisation": "; ".join(filter(None, [facts.virtualisation, facts.container])),
        "microcode": facts.microcode,
        "firmware": facts.firmware,
        "system": facts.os,
        "kernel": facts.kernel,
        "command line": facts.cmdline,
    }
    lines = [name, *(f"  {title:<16}{value or 'unknown'}" for title, value in rows.items())]

    lines += ["", "  Vulnerabilities" if facts.vulnerabilities else "  Vulnerabilities: unknown"]
    width = max(map(len, facts.vulnerabilities), default=0)
    for title, it in facts.vulnerabilities.items():
        state = it.state.upper() if it.state == "vulnerable" else it.state.replace("_", " ")
        lines.append(f"    {title:<{width}}  {state:<12}  {'' if it.state == 'not_affected' else it.text}".rstrip())

    if facts.flags and facts.arch in ("x86_64", "i686"):
        lines += ["", f"  Flags that matter here (--json lists all {len(facts.flags)})"]
        lines += [
            f"    {flag:<14} {'yes' if flag in facts.flags else 'no':<4} {why}" for flag, why in FLAG_MEANINGS.items()
        ]
    elif facts.flags:
        lines += ["", f"  Flags: {' '.join(facts.flags)}"]
    if warnings := host_warnings(facts):
        lines += ["", "  Warnings", *(f"    - {text}" for text in warnings)]
    return "\n".join(lines)
