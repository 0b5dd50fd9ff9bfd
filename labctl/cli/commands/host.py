"""`apply`, `restore` and `clean`: changing a host by hand, and taking labctl off it."""

from typing import TYPE_CHECKING, Annotated

import typer

from labctl.cli import completion
from labctl.cli.options import SshConfig, Yes

if TYPE_CHECKING:
    from labctl.operations.apply import ApplyPlan, ApplyResult

HostName = Annotated[
    str,
    typer.Argument(
        metavar="HOST",
        autocompletion=completion.hosts,
        help="`local`, an alias from the SSH config, or [user@]name[:port].",
    ),
]


def apply(
    host: HostName,
    toggles: Annotated[
        list[str], typer.Argument(metavar="TOGGLE...", help="Such as pti=off; or `default` or `all-off`, then toggles.")
    ],
    duration: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help="When the host undoes it by itself. Default: 30m.")
    ] = None,
    yes: Yes = False,
    ssh_config: SshConfig = None,
) -> None:
    """Switch toggles on a host for work by hand, and verify them."""
    import asyncio

    from labctl.cli import terminal
    from labctl.errors import InputError
    from labctl.hosts.host import Host
    from labctl.operations.apply import apply_toggles, plan_apply
    from labctl.units import parse_duration

    name, wanted = _profile(toggles)
    try:
        for_s = None if duration is None else parse_duration(duration)
    except ValueError as error:
        raise InputError(f"--for: {error}") from error

    async def work() -> None:
        async with Host(host, terminal.login()) as connected:
            application = await plan_apply(connected, wanted, for_s=for_s, name=name)
            terminal.say(_plan_text(application))
            if application.changes.changes_host:
                terminal.consent(application.consent, yes)
            terminal.show(_applied_text(application, await apply_toggles(connected, application, terminal.say)))

    asyncio.run(work())


def restore(host: HostName, yes: Yes = False, ssh_config: SshConfig = None) -> None:
    """Put a host back as labctl found it, by the record that is on it."""
    import asyncio

    from labctl.cli import terminal
    from labctl.errors import HostError, LabError, NotRestored
    from labctl.history.store import History
    from labctl.history.writer import mark_restored
    from labctl.hosts.facts.read import read_facts
    from labctl.hosts.host import Host
    from labctl.hosts.lock import HostBusy, lock_holder
    from labctl.reports.consent import restore_consent_text
    from labctl.toggles.preflight import list_users_and_databases
    from labctl.toggles.restore.record import is_unrestored
    from labctl.toggles.restore.restore import restore_host

    async def work() -> None:
        async with Host(host, terminal.login()) as connected:
            facts = await read_facts(connected)
            if is_unrestored(facts):
                try:
                    if holder := await lock_holder(connected):
                        raise HostBusy(host, holder)
                    await connected.require_root()
                except HostError as error:
                    raise NotRestored(f"{host} is NOT restored: {error}") from error
                terminal.consent(
                    restore_consent_text(host, facts, await list_users_and_databases(connected, root=True)), yes
                )
            terminal.show(f"{host}: {await restore_host(connected, terminal.say)}")

    asyncio.run(work())
    try:
        with History() as history:
            mark_restored(history, host)
    except LabError as error:
        terminal.say(f"warning: the history could not be told: {error}")


def clean(
    host: HostName,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list it.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Remove without asking.")] = False,
    ssh_config: SshConfig = None,
) -> None:
    """List and remove all that labctl keeps on a host: programs and data sets."""
    import asyncio

    from labctl.cli import terminal
    from labctl.errors import HostError
    from labctl.hosts.host import Host
    from labctl.operations.clean import list_stored_data, remove_stored_data
    from labctl.units import format_size

    async def work() -> None:
        async with Host(host, terminal.login()) as connected:
            kept = await list_stored_data(connected)
            listing = kept.listing
            total = format_size(sum(size for _, size in listing))
            for what, size in listing:
                terminal.show(f"{format_size(size):>9}  {what}")
            if listing and dry_run:
                terminal.show(f"{total:>9}  in all")
            elif listing:
                terminal.consent(f"This will remove these {total} from {host}.", yes)
            if not dry_run and (note := await remove_stored_data(connected, kept)):
                terminal.say(note)
            if listing and not dry_run:
                terminal.show(f"{host}: removed {total}")
            if kept.unseen:
                raise HostError("\n".join(kept.unseen))
            if not listing:
                terminal.show(f"{host}: labctl keeps nothing there")

    asyncio.run(work())


def _profile(arguments: list[str]) -> tuple[str | None, dict[str, str]]:
    """A built-in profile's name, if one comes first, and the toggles. An argument may hold several."""
    from labctl.toggles.profiles import BUILT_IN, merge_toggles, parse_toggles, toggles_from

    name = arguments[0].lower() if arguments[0].lower() in BUILT_IN else None
    pairs = []
    for argument in arguments[1:] if name else arguments:
        if " " in argument and not argument.lower().startswith(("cmdline=", "hugepages=")):
            pairs += [f"{key}={value}" for key, value in parse_toggles(argument).items()]
        else:
            pairs.append(argument)
    return name, merge_toggles(BUILT_IN[name] if name else {}, toggles_from(pairs) if pairs else {})


def _plan_text(application: "ApplyPlan") -> str:
    plan = application.profile
    lines = [f"{it} ({it.via}) {it.outcome.replace('no_', 'has no ')}: {it.reason}" for it in plan.toggles]
    for what, words in (("removed", plan.removed), ("added", plan.added)):
        lines += [f"kernel words {what}: {' '.join(words)}"] if words else []
    return "\n".join(lines + [f"warning: {warning}" for warning in application.changes.warnings])


def _applied_text(application: "ApplyPlan", applied: "ApplyResult") -> str:
    from labctl.units import format_clock, format_duration

    host, state = application.host_name, applied.state
    if applied.expires is None:
        return f"{host}: already so; nothing was changed"
    lines = [f"{host}: {', '.join(map(state.toggle_words, state.toggles))} in effect"]
    for name, before in application.facts.vulnerabilities.items():
        if state.vulnerabilities.get(name, before.text) != before.text:
            lines.append(f"  {name}: {before.text} → {state.vulnerabilities[name]}")
    when = f"{format_clock(applied.expires)}, in {format_duration(application.changes.lease_s)}"
    how = "reboots to undo it" if application.changes.reboots else "undoes it"
    return "\n".join([*lines, f"The lease expires {when}; {host} then {how}. Sooner: labctl restore {host}"])
