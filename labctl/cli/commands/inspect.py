"""`labctl inspect`."""

from labctl.cli import options


def inspect(
    hosts: options.HostNames = None,
    sysroot: options.Sysroot = None,
    as_json: options.Json = False,
    ssh_config: options.SshConfig = None,
) -> None:
    """Show a host's CPU, flags, vulnerabilities and warnings. Changes nothing."""
    import asyncio

    from labctl.cli import terminal
    from labctl.errors import HostError, InputError
    from labctl.hosts.facts.read import Facts, read_sysroot
    from labctl.hosts.login import LOCAL
    from labctl.reports.host import facts_json, facts_text, read_hosts
    from labctl.toggles.restore.record import unrestored_notice

    if sysroot and hosts:
        raise InputError("--sysroot stands in for a host; give one or the other")
    found: dict[str, Facts | HostError]
    found = (
        {str(sysroot): read_sysroot(sysroot)}
        if sysroot
        else asyncio.run(read_hosts(hosts or [LOCAL], terminal.login()))
    )
    seen = {name: it for name, it in found.items() if isinstance(it, Facts)}
    errors = {name: str(it) for name, it in found.items() if name not in seen}
    if as_json:
        hosts_json = [facts_json(name, it) for name, it in seen.items()]
        terminal.show_json(
            {"hosts": hosts_json, "errors": [{"host": name, "error": it} for name, it in errors.items()]}
        )
    elif seen:
        terminal.show("\n\n".join(facts_text(name, it) for name, it in seen.items()))
    for name, facts in seen.items():
        if notice := unrestored_notice(name, facts):
            terminal.say(f"warning: {notice}")
    if errors:
        raise HostError("\n".join(errors.values()))
