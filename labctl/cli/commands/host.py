"""The commands that change one host outside an experiment: `apply`, `restore` and `clean`."""

import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from labctl.cli import completion, options
from labctl.errors import HostError
from labctl.model.toggle_names import IRQ

if TYPE_CHECKING:
    from labctl.hosts.host import Host
    from labctl.operations.apply import ApplyResult
    from labctl.operations.clean import StoredData

Result = TypeVar("Result")

HostName = Annotated[str, typer.Argument(metavar="HOST", autocompletion=completion.hosts, help=options.HOST_HELP)]
Toggles = Annotated[
    list[str],
    typer.Argument(metavar="TOGGLE...", help="Toggles such as pti=off. They may follow `default` or `all-off`."),
]
Duration = Annotated[
    str | None,
    typer.Option("--for", metavar="DURATION", help="The host undoes the change after this time. Default: 30m."),
]
RecipeName = Annotated[
    str | None, typer.Option("--recipe", metavar="RECIPE", help="The recipe that defines the custom toggles.")
]


def apply(
    host_name: HostName,
    arguments: Toggles,
    duration: Duration = None,
    recipe: RecipeName = None,
    yes: options.Yes = False,
    ssh_config: options.SshConfig = None,
) -> None:
    """Set toggles on a host for your own tests, and verify them."""
    from labctl.cli import terminal
    from labctl.operations import apply as operation
    from labctl.reports.consent import apply_consent
    from labctl.reports.plan import change_blocks

    async def confirm(plan: operation.ApplyPlan) -> bool:
        terminal.print_blocks(change_blocks(plan.changes), sys.stderr)
        terminal.print_warnings(plan.changes.warnings)
        if not plan.changes.changes_host:
            return True
        terminal.print_blocks(apply_consent(host_name, plan.changes, plan.preflight), sys.stderr)
        return terminal.go_ahead(yes)

    name, toggles = _parse_profile(arguments)
    for_s = None if duration is None else operation.parse_lease(duration, "--for")
    result = _on_host(
        host_name,
        lambda host: operation.apply(
            host, toggles, confirm, terminal.print_status, for_s=for_s, name=name, recipe=recipe
        ),
    )
    terminal.print_result(_applied_text(result))


def restore(host_name: HostName, yes: options.Yes = False, ssh_config: options.SshConfig = None) -> None:
    """Undo labctl's changes to a host.

    This uses the record that labctl left on the host, so it works from any machine.
    """
    from labctl.cli import terminal
    from labctl.operations import restore as operation
    from labctl.reports.consent import restore_consent

    async def confirm(plan: operation.RestorePlan) -> bool:
        terminal.print_blocks(restore_consent(host_name, plan.facts, plan.preflight, plan.undrain_commands), sys.stderr)
        return terminal.go_ahead(yes)

    result = _on_host(host_name, lambda host: operation.restore(host, confirm, terminal.print_status))
    terminal.print_result(f"{host_name}: {result.outcome}")
    terminal.print_warnings(result.warnings)


def clean(
    host_name: HostName,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would be removed.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Remove without asking.")] = False,
    ssh_config: options.SshConfig = None,
) -> None:
    """Remove labctl's programs and data sets from a host."""
    from labctl.cli import terminal
    from labctl.operations import clean as operation
    from labctl.units import format_size

    async def confirm(stored: "StoredData") -> bool:
        _print_sizes(stored.entries)
        terminal.print_status(f"This will remove these {format_size(stored.size_bytes)} from {host_name}.")
        return terminal.go_ahead(yes)

    if dry_run:
        stored = _on_host(host_name, operation.list_stored_data)
        if stored.entries:
            _print_sizes([*stored.entries, ("in all", stored.size_bytes)])
    else:
        result = _on_host(host_name, lambda host: operation.clean(host, confirm))
        stored = result.removed
        if result.warning:
            terminal.print_status(result.warning)
        if stored.entries:
            terminal.print_result(f"{host_name}: removed {format_size(stored.size_bytes)}")
    if stored.errors:
        raise HostError("\n".join(stored.errors))
    if not stored.entries:
        terminal.print_result(f"{host_name}: labctl keeps nothing there")


def _on_host(name: str, operation: "Callable[[Host], Awaitable[Result]]") -> Result:
    """Connect to a host, run an operation on it, and return the result."""
    import asyncio

    from labctl.cli import terminal
    from labctl.hosts.host import Host

    async def connect_and_run() -> Result:
        async with Host(name, terminal.login()) as host:
            return await operation(host)

    return asyncio.run(connect_and_run())


def _parse_profile(arguments: list[str]) -> tuple[str | None, dict[str, str]]:
    """Return the name of a built-in profile, if one comes first, and all toggles. One argument may hold several."""
    from labctl.toggles.profiles import BUILT_IN, merge_toggles, parse_toggles, toggles_from

    name = None
    if arguments[0].lower() in BUILT_IN:
        name, arguments = arguments[0].lower(), arguments[1:]
    pairs = []
    for argument in arguments:
        if _holds_several_toggles(argument):
            pairs += [f"{key}={value}" for key, value in parse_toggles(argument).items()]
        else:
            pairs.append(argument)
    return name, merge_toggles(BUILT_IN[name] if name else {}, toggles_from(pairs) if pairs else {})


def _holds_several_toggles(argument: str) -> bool:
    """Return True if the spaces in an argument separate toggles, and are not part of one toggle's value."""
    from labctl.toggles.kinds.registry import find_toggle

    if argument.lower().startswith(("sysctl.", "custom.")):
        return any("=" in word and find_toggle(word.partition("=")[0]) for word in argument.split()[1:])
    return " " in argument and not argument.lower().startswith(("cmdline=", "hugepages="))


def _applied_text(result: "ApplyResult") -> str:
    from labctl.units import format_clock, format_duration

    plan, state, host = result.plan, result.state, result.plan.host_name
    if result.expires is None:
        return f"{host}: already in this state; nothing was changed"
    lines = [f"{host}: {', '.join(map(state.toggle_words, state.toggles))} in effect"]
    for name, before in plan.facts.vulnerabilities.items():
        after = state.vulnerabilities.get(name, before.text)
        if after != before.text:
            lines.append(f"  {name}: {before.text} → {after}")
    if state.settings.get(IRQ) != state.toggles.get(IRQ) and IRQ in plan.changes.written_settings:
        lines.append(f"  {IRQ}: {state.settings[IRQ]}")
    when = f"{format_clock(result.expires)}, in {format_duration(plan.changes.lease_s)}"
    undoes = "reboots to undo the change" if plan.changes.reboots else "undoes the change"
    lines.append(f"The lease expires {when}; {host} then {undoes}. To undo it sooner: labctl restore {host}")
    return "\n".join(lines)


def _print_sizes(entries: list[tuple[str, int]]) -> None:
    from labctl.cli import terminal
    from labctl.units import format_size

    for description, size in entries:
        terminal.print_result(f"{format_size(size):>9}  {description}")
