"""The families of toggles that set one value and read it back: `sysctl.NAME` and `custom.NAME`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from labctl.files import fold_key
from labctl.model.facts import Facts
from labctl.text import value_text
from labctl.toggles.kinds.base import ALREADY_SET, ObservedState, ProfileDraft, RawValue, Toggle, ToggleKind
from labctl.toggles.names import member_of
from labctl.toggles.plans import ProfilePlan, SettingWrite, ToggleOutcome
from labctl.toggles.runtime import sysctls
from labctl.toggles.runtime.settings import setting_mismatches

_NUMBERS = re.compile(r"-?\d+(\s+-?\d+)*")


class _ValueKind(ToggleKind):
    """The base class of the toggles that write one value and read it back.

    A profile that does not set one of these toggles keeps the value that the preflight found.
    """

    via = "runtime"
    prefix: ClassVar[str]

    def parse(self, toggle: Toggle, value: RawValue) -> str:
        text = value_text(value).strip()
        if not text:
            raise ValueError(f"{toggle.name} has no value")
        if not text.replace("\t", " ").isprintable():
            raise ValueError(
                f"the value of {toggle.name} has a line break or a control character; write it on one line"
            )
        return text

    def plan(self, toggles: Mapping[str, str], draft: ProfileDraft) -> None:
        replaced_paths: set[str] = set()
        for name, value in toggles.items():
            found = {write.path: write for write in draft.preflight.found(name)}
            current = found.get(self._path(name))
            if problem := draft.preflight.setting_problems.get(name) or self._problem(name, toggles, found):
                draft.outcomes[name] = ToggleOutcome("unsupported", problem)
            elif current and _shown(current.value) == _shown(value):
                draft.outcomes[name] = ToggleOutcome("no_effect", ALREADY_SET)
                draft.writes.append(current)
            else:
                reason = f"currently {_shown(current.value) or 'empty'}" if current else "currently unknown"
                draft.outcomes[name] = ToggleOutcome("changes", reason)
                draft.differences[name] = value
                draft.writes += self._writes(current, value) if current else []
                replaced_paths.update(found)
        draft.inherited += [
            write for write in self._own(draft.preflight.extra_settings) if write.path not in replaced_paths
        ]

    def mismatches(self, plan: ProfilePlan, found: Facts, now: Facts) -> list[str]:
        writes = self._own(plan.target.writes)
        unread = {name for name in plan.in_effect if self.find(name)} - {write.setting for write in writes}
        messages = [f"{name}: its value was never read, so it was not set" for name in sorted(unread)]
        return messages + setting_mismatches(writes, now.files, required=True)

    def observe(self, plan: ProfilePlan, now: Facts, state: ObservedState) -> None:
        for write in self._own([*plan.target.inherited, *plan.target.writes]):
            for name in filter(None, (write.setting, sysctls.partner_of(write.setting))):
                if (value := now.files.get(self._path(name))) is not None:
                    state.settings[name] = _shown(value)

    def _own(self, writes: Sequence[SettingWrite]) -> list[SettingWrite]:
        return [write for write in writes if write.setting.startswith(self.prefix)]

    def _path(self, name: str) -> str:
        """Return the `SettingWrite.path` of a toggle's own value."""
        return name

    def _problem(self, name: str, toggles: Mapping[str, str], found: Mapping[str, SettingWrite]) -> str | None:
        """Return why the host can't take a toggle's value. `found` has the setting as it was found, by path."""
        return None

    def _writes(self, current: SettingWrite, value: str) -> list[SettingWrite]:
        """Return the writes that change a setting to this value."""
        return [replace(current, value=value)]


class CustomKind(_ValueKind):
    """Toggles that a recipe defines by a command to read them and one to write them."""

    prefix = "custom."

    def find(self, name: str) -> Toggle | None:
        member = member_of("custom", name)
        return Toggle(self.prefix + fold_key(member), self.via, "A toggle of your own") if member else None


class SysctlKind(_ValueKind):
    """The `sysctl.NAME` toggles, for any file in /proc/sys that can be set back."""

    prefix = "sysctl."

    def find(self, name: str) -> Toggle | None:
        member = member_of("sysctl", name)
        return Toggle(sysctls.toggle_name(member), self.via, "A kernel setting") if member else None

    def parse(self, toggle: Toggle, value: RawValue) -> str:
        text = super().parse(toggle, value)
        text = {"true": "1", "false": "0"}.get(text.lower(), text)
        if _NUMBERS.fullmatch(text):
            text = " ".join(text.split())
        sysctls.check_sysctl(toggle.name, text)
        return text

    def _path(self, name: str) -> str:
        return sysctls.path_of(name)

    def _problem(self, name: str, toggles: Mapping[str, str], found: Mapping[str, SettingWrite]) -> str | None:
        value, partner = toggles[name], sysctls.partner_of(name)
        if partner and "0" not in (value, toggles.get(partner, "0")):
            return f"the kernel uses either it or {partner}; keep one"
        if not found or (current := _shown(found[self._path(name)].value)) == value:
            return None
        if partner and name.endswith("bytes"):
            if value == "0" and toggles.get(partner, "0") == "0":
                return f"only setting {partner} makes it 0"
            if len(found) > 1 and all(write.value == "0" for write in found.values()):
                return f"it could not be set back to 0 while {partner} is 0 too"
        # A list or a mask of CPUs can look like one number.
        is_like_numbers = re.fullmatch(r"[\da-f, -]+", value) and len(value.split()) == len(current.split())
        if _NUMBERS.fullmatch(current) and not is_like_numbers:
            return f"it takes numbers in the form of its present value, {current}"
        return None

    def _writes(self, current: SettingWrite, value: str) -> list[SettingWrite]:
        # The kernel separates numbers by tabs, and a value must read back as it was written.
        writes = [replace(current, value=value.replace(" ", "\t") if "\t" in current.value else value)]
        if (partner := sysctls.partner_of(current.setting)) and value != "0":
            writes.append(replace(current, path=self._path(partner), value="0"))
        return writes


def _shown(value: str) -> str:
    return value.replace("\t", " ")
