"""Which profiles the guest matrix boots, what is checked after each boot, and the recordings of those boots.

`make test-matrix` boots them. With `LABCTL_TEST_RECORD=1` it rewrites the recordings in `real_boots/`.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path

from labctl.model.facts import RECORD, Facts
from labctl.model.results import Profile, format_toggles
from labctl.toggles.catalogue.lookup import parameters_for
from labctl.toggles.catalogue.prediction import Predictor
from labctl.toggles.cmdline import CommandLine
from labctl.toggles.exposure import gaps
from labctl.toggles.planning.build import available_toggles, plan_changes
from labctl.toggles.preflight_result import Preflight
from labctl.toggles.verify import host_state, mismatches

RECORDINGS = Path(__file__).with_name("real_boots")


@dataclass
class Recording:
    """A guest as it was found, and its facts after each boot, by the boot's toggles."""

    found: Facts
    preflight: Preflight
    boots: dict = field(default_factory=dict)

    @classmethod
    def read(cls, name):
        data = json.loads((RECORDINGS / f"{name}.json").read_text())
        boots = {text: _from_json(_patched(data["found"], patch)) for text, patch in data["boots"].items()}
        return cls(_from_json(data["found"]), Preflight.from_json(data["preflight"]), boots)

    def write(self, name):
        """Store the facts as found, and of each boot only what differs."""
        found = _as_json(self.found)
        boots = {text: _difference(found, _as_json(now)) for text, now in self.boots.items()}
        RECORDINGS.mkdir(exist_ok=True)
        data = {"found": found, "preflight": self.preflight.to_json(), "boots": boots}
        (RECORDINGS / f"{name}.json").write_text(json.dumps(data, indent=1) + "\n")

    def plan(self, toggles, facts=None):
        """Return the plan of one profile, on the guest as found unless `facts` are given."""
        profile = Profile(format_toggles(toggles), toggles)
        return plan_changes(facts or self.found, self.preflight, [profile], skip_unsupported=True).profiles[0]

    def changing_toggles(self):
        """Return each boot toggle that the plan calls `changes`. Of those with the same parameters, only the first.

        `kernel` is left out, because the plan predicts nothing about another kernel.
        """
        by_boot = {}
        for option in available_toggles(self.found, self.preflight):
            for value in option.values if option.via == "boot" and option.name != "kernel" else ():
                plan = self.plan({option.name: value})
                if plan.changing_toggles:
                    by_boot.setdefault(frozenset(plan.cmdline.split()), (option.name, value))
        return list(by_boot.values())

    def profiles(self):
        """Return few profiles that together have every changing toggle. Only independent toggles share a profile."""
        groups = []
        for name, value in sorted(self.changing_toggles(), key=lambda item: -len(self._changed_modes(dict([item])))):
            group = next((group for group in groups if self._is_independent(group, {name: value})), None)
            if group is None:
                groups.append({name: value})
            else:
                group[name] = value
        return [Profile(format_toggles(group), group) for group in groups]

    def disagreements(self, toggles, now):
        """Return a message for each way in which the kernel, after a boot, contradicts the plan."""
        plan = self.plan(toggles)
        problems = mismatches(plan, self.found, now)
        problems += [f"{toggle} is {toggle.outcome}" for toggle in plan.toggles if toggle.outcome != "changes"]
        again = self.plan(toggles, now)
        problems += [f"planned again, {toggle} changes: {toggle.reason}" for toggle in again.changing_toggles]
        predicted, seen = {*gaps(self.found, self._changed_modes(toggles))}, {*gaps(now, {})}
        problems += [f"{gap} was to be open, but is not" for gap in sorted(predicted - seen)]
        problems += [f"{gap} is open, but was not to be" for gap in sorted(seen - predicted)]

        # The rest reads the kernel's texts without the catalogue's patterns, which are what is being tested.
        before, after = _texts(self.found), _texts(now)
        opened = {name for name in before if _is_open(after[name]) and not _is_open(before[name])}
        problems += [f"{name} reads {after[name]!r}, unannounced" for name in sorted(opened - {*plan.exposes})]
        unverified = host_state(plan, now).unverified
        parameters = parameters_for(now)
        for toggle in plan.toggles:
            changed = self._changed_modes({toggle.name: toggle.value})
            rows = [parameters[name] for name in changed if name != "smt"]
            shown = (
                any(before.get(row.file) != after.get(row.file) for row in rows)
                or any(row.flag in {*now.flags} ^ {*self.found.flags} for row in rows)
                or ("smt" in changed and now.cpus != self.found.cpus)
            )
            if not shown and toggle.name not in unverified:
                problems.append(f"{toggle} counts as verified, but the kernel reports no change")
        return problems

    def _changed_modes(self, toggles):
        """Return the new mode of each catalogue row that a profile changes, and of `smt`."""
        return Predictor(self.found).changed_modes(CommandLine.parse(self.plan(toggles).cmdline))

    def _is_independent(self, first, second):
        """Return True if the catalogue says that two profiles change different things, together as they do alone."""
        if first.keys() & second.keys():
            return False
        one, other, together = self._changed_modes(first), self._changed_modes(second), self.plan(first | second)
        return (
            not one.keys() & other.keys()
            and self._changed_modes(first | second) == one | other
            and {*together.added} == {*self.plan(first).added, *self.plan(second).added}
            and len(together.changing_toggles) == len(together.toggles)
        )


def _texts(facts):
    return {name: vulnerability.text for name, vulnerability in facts.vulnerabilities.items()}


def _is_open(text):
    """Return True for a text that names no mitigation at all."""
    return text == "Vulnerable" or text.startswith(("Vulnerable;", "Vulnerable: __user", "Vulnerable: No microcode"))


def _as_json(facts):
    data = facts.to_json()
    data["files"].pop(RECORD, None)
    return data | {"flags": " ".join(facts.flags), "bugs": " ".join(facts.bugs)}


def _from_json(data):
    return Facts.from_json(data | {"flags": data["flags"].split(), "bugs": data["bugs"].split()})


def _difference(before, after):
    """Return a JSON merge patch from one dict to another."""
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    nested = {key for key in changed if isinstance(before.get(key), dict) and isinstance(after.get(key), dict)}
    return {key: _difference(before[key], after[key]) if key in nested else after.get(key) for key in changed}


def _patched(before, patch):
    after = dict(before)
    for key, value in patch.items():
        after[key] = _patched(before.get(key, {}), value) if isinstance(value, dict) else value
    return {key: value for key, value in after.items() if value is not None}
