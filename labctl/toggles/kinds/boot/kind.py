"""The boot toggles: one for each name in the catalogue, three aliases, and `mitigations`, `kernel` and `cmdline`."""

import re
from collections.abc import Iterator, Mapping

from labctl.model.facts import Facts
from labctl.text import suggestion
from labctl.toggles.catalogue.lookup import ALL_PARAMETERS, family, parameters_for
from labctl.toggles.catalogue.parameters import ATTACK_VECTORS
from labctl.toggles.cmdline import CommandLine, check_arguments
from labctl.toggles.kinds.base import (
    OFF_ON_FORCE,
    ObservedState,
    ProfileDraft,
    RawValue,
    Toggle,
    ToggleKind,
    by_name,
    fold_value,
)
from labctl.toggles.kinds.boot.aliases import ALIASES, techniques_in_use
from labctl.toggles.kinds.boot.planning import GENERAL_TOGGLES, plan_boot
from labctl.toggles.kinds.boot.verify import boot_mismatches, observe_boot
from labctl.toggles.plans import ProfilePlan
from labctl.toggles.preflight_result import Preflight

_VALUE_BY_STATE = {"off": "off", "on": "on", "strong": "force"}


def _catalogue_toggles() -> Iterator[Toggle]:
    """Yield a toggle for each name in the catalogue, with the modes of all architectures as its values."""
    for name in dict.fromkeys(parameter.name for parameter in ALL_PARAMETERS):
        rows = [parameter for parameter in ALL_PARAMETERS if parameter.name == name]
        values = dict.fromkeys(mode for row in rows for mode in row.values)
        yield Toggle(name, "boot", rows[0].summary, tuple(values))
        if name == "spectre_v2":
            yield from ALIASES.values()


class BootKind(ToggleKind):
    """Toggles that need a reboot."""

    via = "boot"
    toggles = by_name(
        Toggle(
            "mitigations",
            via,
            "All optional mitigations at once",
            (*OFF_ON_FORCE, "auto", "auto,nosmt"),
            "auto followed by attack vectors to leave open, as in auto,no_guest_host,no_guest_guest",
        ),
        *_catalogue_toggles(),
        Toggle("kernel", via, "Another installed kernel", free_form="a version, or the unique start of one"),
        Toggle(
            "cmdline",
            via,
            "Additional kernel parameters",
            free_form="kernel parameters, separated by spaces",
            example="labctl_example",
        ),
    )

    def parse(self, toggle: Toggle, value: RawValue) -> str:
        if toggle.name in ("cmdline", "kernel"):
            if isinstance(value, bool):
                raise ValueError(f"{toggle.name} takes {toggle.free_form}")
            text = str(value).strip()
            return check_arguments(text) if toggle.name == "cmdline" else _check_kernel_version(text)
        if toggle.name == "mitigations" and fold_value(value).startswith("auto,"):
            return _parse_auto_options(fold_value(value))
        return super().parse(toggle, value)

    def plan(self, toggles: Mapping[str, str], draft: ProfileDraft) -> None:
        plan_boot(toggles, draft)

    def mismatches(self, plan: ProfilePlan, found: Facts, now: Facts) -> list[str]:
        return boot_mismatches(plan, found, now)

    def observe(self, plan: ProfilePlan, now: Facts, state: ObservedState) -> None:
        observe_boot(plan, now, state)

    def choices(self, facts: Facts, preflight: Preflight) -> dict[str, tuple[str, ...]]:
        names = {*GENERAL_TOGGLES, *parameters_for(facts)}
        if family(facts) == "x86":
            names.update(ALIASES)
        choices = {name: toggle.values for name, toggle in self.toggles.items() if name in names}
        if preflight.boot:
            choices["kernel"] = tuple(preflight.boot.kernels)
        return choices

    def current_value(self, name: str, facts: Facts) -> str | None:
        if name == "kernel":
            return facts.kernel
        if name == "mitigations" and facts.cmdline:
            return CommandLine.parse(facts.cmdline).value("mitigations") or "auto"
        if parameter := parameters_for(facts).get(name):
            return _VALUE_BY_STATE.get(parameter.read(facts).state)
        in_use = techniques_in_use(facts)
        if name in in_use:
            return "on" if in_use[name] else "off"
        return None


def _check_kernel_version(text: str) -> str:
    if not re.fullmatch(r"\w[\w.+~-]{0,63}", text, re.ASCII):
        raise ValueError(f'kernel can\'t be {text!r}; give a version as `uname -r` prints it, such as "6.1.0-9"')
    return text


def _parse_auto_options(value: str) -> str:
    """Return `auto,OPTION,...` with its options in the order that the kernel needs: `nosmt` first."""
    known = ["nosmt", *(f"no_{vector}" for vector in ATTACK_VECTORS)]
    given = value.removeprefix("auto,").split(",")
    for option in given:
        if option not in known:
            raise ValueError(f"mitigations has no option {option!r}; {suggestion(option, known)}")
    return ",".join(["auto", *(option for option in known if option in given)])
