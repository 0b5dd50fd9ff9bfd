"""Conditions on a host, for the rules of the catalogue that hold only on some CPUs or kernels."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from labctl.model.facts import Facts

Version = tuple[int, int]

_MITIGATIONS_SINCE = (5, 2)


@dataclass(frozen=True, kw_only=True)
class HostCondition:
    """Conditions on a host's CPU, kernel and command line, all of which must hold. With none, every host matches."""

    has: tuple[str, ...] = ()
    """CPU flags, bugs or vendors, of which the host has at least one."""
    lacks: tuple[str, ...] = ()
    """CPU flags, bugs or vendors, of which it has none."""
    shows: Mapping[str, str] = field(default_factory=dict)
    """Patterns that match the text of files in `vulnerabilities/`, by file. A missing file counts as empty."""
    cmdline: str = ""
    """A pattern that matches its command line."""
    kernel: str = ""
    """A pattern that matches its kernel's release, or else its command line, which usually names the release."""
    since: Version | None = None
    """The first kernel version. Use a version only for what the host shows in no other way."""
    before: Version | None = None
    """The first kernel version that is too new."""

    def matches(self, facts: Facts) -> bool:
        """Return True if a host with these facts meets all the conditions."""
        if self.has or self.lacks:
            features = {*facts.flags, *facts.bugs, facts.vendor}
            if (self.has and features.isdisjoint(self.has)) or not features.isdisjoint(self.lacks):
                return False
        if self.since or self.before:
            version = kernel_version(facts.kernel)
            if not version or (self.since and version < self.since) or (self.before and version >= self.before):
                return False
        for file, pattern in self.shows.items():
            if not re.search(pattern, facts.vulnerabilities[file].text if file in facts.vulnerabilities else ""):
                return False
        cmdline = facts.cmdline or ""
        return bool(re.search(self.cmdline, cmdline) and re.search(self.kernel, facts.kernel or cmdline))


ALL_HOSTS = HostCondition()
RHEL_6_OR_7 = HostCondition(kernel=r"\.el[67](?!.*uek)")


def kernel_version(release: str | None) -> Version | None:
    """Return the first two numbers of a kernel's release, such as (6, 1) for `6.1.0-9-amd64`."""
    match = re.match(r"(\d{1,4})\.(\d{1,4})", release or "")
    return (int(match[1]), int(match[2])) if match else None


def may_predate_mitigations(release: str | None) -> bool:
    """Return True if a kernel of this release knows `mitigations=` only if that was backported."""
    version = kernel_version(release)
    return version is not None and version < _MITIGATIONS_SINCE


def predates_mitigations(facts: Facts) -> bool:
    """Return True if the host's kernel ignores `mitigations=`. Its backports came together with the file `mds`."""
    return may_predate_mitigations(facts.kernel) and "mds" not in facts.vulnerabilities
