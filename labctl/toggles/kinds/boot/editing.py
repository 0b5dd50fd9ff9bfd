"""Editing a command line for boot toggles. Each edit removes the arguments that conflict, then adds its own."""

from collections.abc import Mapping, Sequence

from labctl.toggles.catalogue.hosts import RHEL_6_OR_7
from labctl.toggles.catalogue.parameters import KernelParameter, Parameters, is_mitigation_argument
from labctl.toggles.catalogue.prediction import Predictor
from labctl.toggles.cmdline import CommandLine, name_of
from labctl.toggles.plans import ExpectedMode

_RHEL_SPECTRE_V2_OFF = ("noibrs", "noibpb")


def with_mitigations(line: CommandLine, value: str, parameters: Parameters, *, reset_cmdline: bool) -> CommandLine:
    """Return the line with `mitigations=VALUE`, and without the arguments that would keep on what that turns off.

    With `reset_cmdline`, every argument that concerns mitigations is removed, and `auto` needs no argument.
    """

    def conflicts(argument: str) -> bool:
        if reset_cmdline:
            return is_mitigation_argument(argument, parameters) or name_of(argument) == "l1d_flush"
        return _is_mitigations(argument) or any(
            parameter.is_set_by(argument)
            and parameter.is_weakened_by(value)
            and not parameter.is_turned_off_by(argument)
            for parameter in parameters.values()
        )

    line = line.without(conflicts)
    if reset_cmdline and value == "auto":
        return line
    return line.adding([f"mitigations={value}"])


def with_old_mitigations_off(line: CommandLine, predictor: Predictor) -> CommandLine:
    """Return the line with an argument for each mitigation, which a kernel that predates `mitigations=` needs."""
    for parameter in predictor.parameters.values():
        if parameter.older_than_mitigations and predictor.can_take_effect(parameter, "off"):
            line = line.without(parameter.is_set_by).adding(parameter.modes["off"].arguments.split())
    if RHEL_6_OR_7.matches(predictor.facts):
        line = line.without(_RHEL_SPECTRE_V2_OFF.__contains__).adding(_RHEL_SPECTRE_V2_OFF)
    return line


def with_modes(line: CommandLine, modes: Mapping[str, ExpectedMode], predictor: Predictor) -> CommandLine:
    """Return the line with the arguments that select these modes."""
    parameters = predictor.parameters
    staying_on = {
        name
        for name, expected in modes.items()
        if expected.mode != "off" and predictor.can_take_effect(parameters[name], expected.mode)
    }
    if any(parameters[name].is_weakened_by(line.value("mitigations")) for name in staying_on):
        line = _expand_mitigations(line, staying_on, parameters)
    if "spectre_v2" in staying_on:
        line = line.without(_RHEL_SPECTRE_V2_OFF.__contains__)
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
    """Replace `mitigations=` with one argument for each mitigation that it weakens, except those staying on.

    Kernels disagree on whether a single parameter overrides `mitigations=`, so the two are never combined. Only the
    options for which there is no other argument remain.
    """
    value = line.value("mitigations") or ""
    options = ["nosmt"] if "nosmt" in value and "no_cross_thread" not in value else []
    arguments = []
    for name, parameter in parameters.items():
        if name in staying_on or not parameter.is_weakened_by(value) or parameter.explicit_mode(line):
            continue
        # One that follows from the mode of a mitigation that stays on is left to the kernel.
        if parameter.depends_on in staying_on and _sets_mode_of(parameter, parameters[parameter.depends_on]):
            continue
        mode, rule = parameter.modes[parameter.mode_under(value)], parameter.vector_rule(value)
        if rule and not mode.selectable:
            options += [f"no_{vector}" for vector in rule.vectors]
        arguments += mode.arguments.split()
    if options:
        arguments.insert(0, ",".join(["mitigations=auto", *options]))
    return line.without(_is_mitigations).adding(arguments)


def _sets_mode_of(parameter: KernelParameter, other: KernelParameter) -> bool:
    """Return True if turning a mitigation off can move another one to a different mode."""
    return any(override.source == parameter.name and "off" in override.source_modes for override in other.overrides)


def _is_mitigations(argument: str) -> bool:
    return name_of(argument) == "mitigations"
