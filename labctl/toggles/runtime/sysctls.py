"""What labctl knows about sysctls: their files, which ones can't be set back, and which change others."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from labctl.toggles.plans import SettingWrite

_FOLDER = "/proc/sys/"
_SWAP_SEPARATORS = str.maketrans("./", "/.")
_NAME_PART = re.compile(r"\w[\w.@+-]*", re.ASCII)

_REFUSED = {
    "the kernel does not let it be set back": (
        "kernel.modules_disabled",
        "kernel.kexec_load_disabled",
        "kernel.kexec_load_limit_*",
        "kernel.tainted",
        "kernel.max_rcu_stall_to_panic",
        "kernel.cap-bound",
        "kernel.grsecurity.grsec_lock",
        "vm.memfd_noexec",
        "net.netfilter.nf_hooks_lwtunnel",
        "net.ipv6.conf.*.stable_secret",
    ),
    "it triggers an action, and has no value that could be set back": (
        "vm.drop_caches",
        "vm.compact_memory",
        "vm.stat_refresh",
        "net.ipv[46].route.flush",
        "fs.binfmt_misc.*",
    ),
    "the kernel keeps changing it, so it can't be set back": ("kernel.ns_last_pid", "kernel.*_next_id"),
    "it removes addresses or routes, which setting it back does not bring back": (
        "net.ipv6.conf.*.disable_ipv6",
        "net.ipv6.conf.*.addr_gen_mode",
        "net.ipv6.conf.*.forwarding",
    ),
    "it is a secret, and every user can read the record from which it would be set back": (
        "net.ipv4.tcp_fastopen_key",
    ),
    "it shows a rounded value, which is too coarse to set back; use the sysctl that ends in _bytes or _ms": (
        "net.ipv[46].neigh.*.unres_qlen",
        "net.ipv[46].neigh.*.base_reachable_time",
        "net.ipv[46].neigh.*.retrans_time",
        "net.ipv[46].route.gc_min_interval",
    ),
    "labctl has a toggle for that; write hugepages=NUMBER": ("vm.nr_hugepages", "vm.nr_hugepages_mempolicy"),
}
_REVERSIBLE_VALUES = {"kernel.unprivileged_bpf_disabled": ("0", "2"), "kernel.yama.ptrace_scope": ("0", "1", "2")}
"""Sysctls that any other value locks until the next boot."""

_SIZE_AND_RATIO = (
    ("vm.dirty_bytes", "vm.dirty_ratio"),
    ("vm.dirty_background_bytes", "vm.dirty_background_ratio"),
    ("vm.overcommit_kbytes", "vm.overcommit_ratio"),
)
"""Setting one of a pair makes the other 0, and only that makes a size 0."""

_FORWARDING = ("net.ipv4.conf.*.forwarding", "net.ipv4.conf.all.accept_redirects")
_ALSO_CHANGES = {
    "kernel.watchdog": ("kernel.nmi_watchdog", "kernel.soft_watchdog"),
    "net.ipv4.ip_forward": _FORWARDING,
    "net.ipv4.conf.all.forwarding": _FORWARDING,
    "net.ipv4.tcp_congestion_control": ("net.ipv4.tcp_allowed_congestion_control",),
    "net.ipv6.conf.all.ignore_routes_with_linkdown": ("net.ipv6.conf.*.ignore_routes_with_linkdown",),
}


def toggle_name(sysctl: str) -> str:
    """Return the toggle for a sysctl as a user wrote it. Like sysctl(8), it takes dots or slashes between the parts."""
    sysctl = sysctl.removeprefix(_FOLDER)
    if re.match(r"[^.]*/", sysctl):
        sysctl = sysctl.translate(_SWAP_SEPARATORS)
    parts = sysctl.split(".")
    interface_index = 3 if parts[2:3] in (["conf"], ["neigh"]) else None
    return ".".join(["sysctl", *(part if i == interface_index else part.lower() for i, part in enumerate(parts))])


def path_of(toggle: str) -> str:
    """Return the file of a sysctl, given with or without `sysctl.`."""
    return _FOLDER + toggle.removeprefix("sysctl.").translate(_SWAP_SEPARATORS)


def check_sysctl(toggle: str, value: str) -> None:
    """Raise ValueError if no host could be given this value and then be restored."""
    sysctl = toggle.removeprefix("sysctl.")
    parts = path_of(toggle).removeprefix(_FOLDER).split("/")
    if len(parts) < 2 or not all(map(_NAME_PART.fullmatch, parts)):
        raise ValueError(f"{sysctl!r} is not the name of a sysctl; write it as in sysctl.vm.swappiness")
    for reason, patterns in _REFUSED.items():
        if any(fnmatchcase(sysctl, pattern) for pattern in patterns):
            raise ValueError(f"{toggle} is refused: {reason}")
    reversible = _REVERSIBLE_VALUES.get(sysctl)
    if reversible and value not in reversible:
        raise ValueError(f"{toggle}={value} is refused: it can be set back only from {' or '.join(reversible)}")


def partner_of(toggle: str) -> str | None:
    """Return the toggle of the sysctl that becomes 0 when this one is set, if there is one."""
    partners = dict(_SIZE_AND_RATIO) | {ratio: size for size, ratio in _SIZE_AND_RATIO}
    partner = partners.get(toggle.removeprefix("sysctl."))
    return f"sysctl.{partner}" if partner else None


def related_patterns(toggle: str) -> list[str]:
    """Return shell patterns for the other files that the kernel changes along with this sysctl."""
    if partner := partner_of(toggle):
        return [path_of(partner)]
    return [path_of(sysctl) for sysctl in _ALSO_CHANGES.get(toggle.removeprefix("sysctl."), ())]


def sysctl_as_found(toggle: str, files: Mapping[str, str]) -> list[SettingWrite]:
    """Return the writes that put a sysctl and its related files back. `files` has those, the sysctl's own first."""
    writes = [SettingWrite(toggle, path, value) for path, value in files.items()]
    if partner_of(toggle):
        # The one that was in use comes first, which also puts the other back to 0.
        writes.sort(key=lambda write: write.value == "0")
    return writes
