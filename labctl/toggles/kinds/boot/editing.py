"""Editing a command line for boot toggles. Each edit removes the arguments that conflict, then adds its own."""

from collections.abc import Mapping, Sequence

from labctl.toggles.catalogue.parameters import Parameters, is_mitigation_argument
from labctl.toggles.cmdline import CommandLine, name_of
from labctl.toggles.kinds.boot.resolve import BootToggleResolver
from labctl.toggles.plans import ExpectedMode


def with_mitigations(line: CommandLine, value: str, parameters: Parameters, *, reset_cmdline: bool) -> CommandLine:
    """Return the line with `mitigations=VALUE`, and without the arguments that would keep on what that turns off.

    With `reset_cmdline`, every argument that concerns mitigations is removed, and `auto` needs no argument.
    """

    def conflicts(argument: str) -> bool:
        if reset_cmdline:
            return is_mitigation_argument(argument, parameters) or name_of(argument) == "l1d_flush"
        return _is_mitigations(argument) or any(
            parameter.is_set_by(argument) and parameter.is_off_under(value) and not parameter.is_turned_off_by(argument)
            for parameter in parameters.values()
        )

    line = line.without(conflicts)
    if reset_cmdline and value == "auto":
        return line
    return line.adding([f"mitigations={value}"])


def with_modes(
    line: CommandLine, modes: Mapping[str, ExpectedMode], parameters: Parameters, resolver: BootToggleResolver
) -> CommandLine:
    """Return the line with the arguments that select these modes."""
    staying_on = {
        name
        for name, expected in modes.items()
        if expected.mode != "off" and resolver.can_take_effect(parameters[name], expected.mode)
    }
    if any(parameters[name].is_off_under(line.value("mitigations")) for name in staying_on):
        line = _expand_mitigations(line, staying_on, parameters)
    for name, expected in modes.items():
        parameter = parameters[name]
        own_arguments = [argument for argument in line.all_arguments if parameter.is_set_by(argument)]
        is_off = parameter.explicit_mode(line) and all(map(parameter.is_turned_off_by, own_arguments))
        if not (expected.mode == "off" and is_off):
            line = line.without(parameter.is_set_by).adding(parameter.modes[expected.mode].arguments.split())
    return line


def with_extra_arguments(line: CommandLine, arguments: Sequence[str], parameters: Parameters) -> CommandLine:
    """Return the line with the arguments of a `cmdline` toggle at its end.

    Only arguments about mitigations replace earlier ones. Other names may be repeated on purpose, as `console=` is,
    and where they are not, the kernel takes the last.
    """
    new_arguments = [argument for argument in arguments if not line.has_in_effect(argument)]
    for parameter in parameters.values():
        if any(map(parameter.is_set_by, new_arguments)):
            line = line.without(parameter.is_set_by)
    if any(map(_is_mitigations, new_arguments)):
        line = line.without(_is_mitigations)
    return line.adding(new_arguments)


def _expand_mitigations(line: CommandLine, staying_on: set[str], parameters: Parameters) -> CommandLine:
    """Replace `mitigations=` with one argument for each mitigation that it turns off, except those staying on.

    Kernels disagree on whether a single parameter overrides `mitigations=`, so the two are never combined.
    """
    value = line.value("mitigations") or ""
    line = line.without(_is_mitigations)
    if "nosmt" in value:
        line = line.adding(["mitigations=auto,nosmt"])
    if "spectre_v2" in staying_on and "retbleed" in parameters and parameters["retbleed"].depends_on:
        # On Intel, retbleed=off would change the Spectre v2 mode.
        staying_on = staying_on | {"retbleed"}
    for name, parameter in parameters.items():
        if parameter.is_off_under(value) and name not in staying_on and not parameter.explicit_mode(line):
            line = line.adding(parameter.modes["off"].arguments.split())
    return line


def _is_mitigations(argument: str) -> bool:
    return name_of(argument) == "mitigations"
