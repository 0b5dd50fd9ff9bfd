"""Parsing and editing a kernel command line.

An argument is one item of the command line, such as `quiet` or `pti=off`.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

MARKER = "labctl.boot="
"""Identifies a boot that labctl made. labctl's other arguments follow it. The kernel ignores a name with a dot."""

MAX_LINE_BYTES = 1800
"""The kernel truncates its command line at 2,048 bytes, and the boot loader and labctl add arguments of their own."""

SMT_ARGUMENT = "nosmt|^l1tf=full"
"""A pattern for the arguments that can turn SMT off."""

_ARGUMENT = re.compile(r'(?:[^\s"]|"[^"]*(?:"|$))+', re.ASCII)
_MEMORY_LIMIT = re.compile(r"mem=(0[xX]0*[1-9a-fA-F][0-9a-fA-F]{0,15}|[1-9][0-9]{0,19})([kmgtpKMGTP]?)")
_SIZE_SUFFIXES = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40, "P": 1 << 50}
_SET_BY_LOADER = ("BOOT_IMAGE", "initrd")


def split_arguments(text: str) -> tuple[str, ...]:
    """Split a command line as the kernel does. Double quotes hold an argument together, and stay in it."""
    return tuple(_ARGUMENT.findall(text))


def normalise(argument: str) -> str:
    """Return one spelling for all arguments that the kernel reads alike: no quotes, and `_` for `-` in the name."""
    name, equals, value = argument.replace('"', "").partition("=")
    return name.replace("-", "_") + equals + value


def name_of(argument: str) -> str:
    """Return the normalised part of an argument before its `=`."""
    return normalise(argument).partition("=")[0]


def value_of(argument: str) -> str:
    """Return the part of an argument after its `=`, or an empty string if it has none."""
    return normalise(argument).partition("=")[2]


def _ends_kernel_arguments(argument: str) -> bool:
    return argument in ("--", '"--"')


def check_arguments(text: str) -> str:
    """Return the value of a `cmdline` toggle with single spaces between its arguments. Raise ValueError if unusable."""
    if not text.strip():
        raise ValueError('cmdline is empty; give kernel parameters, such as "mem=32G"')
    if len(text.encode(errors="replace")) > MAX_LINE_BYTES:
        raise ValueError(f"cmdline is over {MAX_LINE_BYTES:,} bytes, which the kernel would cut; use fewer parameters")
    if not text.replace("\t", " ").isprintable():
        raise ValueError("cmdline contains a line break or a control character; write it on one line")
    if text.count('"') % 2:
        raise ValueError("cmdline has a double quote that is never closed")
    arguments = split_arguments(text)
    for argument in arguments:
        if _ends_kernel_arguments(argument):
            raise ValueError("cmdline can't contain a lone --, because what follows it goes to init, not the kernel")
        if name_of(argument) in _SET_BY_LOADER or argument.lstrip('"').startswith("labctl."):
            raise ValueError(f"cmdline can't contain {argument!r}, which the boot loader or labctl sets")
    return " ".join(arguments)


@dataclass(frozen=True)
class CommandLine:
    """A kernel command line, split into its arguments."""

    arguments: tuple[str, ...] = ()
    """The arguments for the kernel."""
    init_arguments: tuple[str, ...] = ()
    """A lone `--` and what follows it, which the kernel passes to init."""

    @classmethod
    def parse(cls, text: str | None) -> "CommandLine":
        """Parse a command line, leaving out the arguments that a boot loader or labctl adds."""
        given = split_arguments(text or "")
        init_start = next(
            (index for index, argument in enumerate(given) if _ends_kernel_arguments(argument)), len(given)
        )
        arguments = []
        for argument in given[:init_start]:
            if argument.startswith(MARKER):
                break
            if name_of(argument) not in _SET_BY_LOADER:
                arguments.append(argument)
        return cls(tuple(arguments), given[init_start:])

    def __str__(self) -> str:
        return " ".join(self.all_arguments)

    @property
    def all_arguments(self) -> tuple[str, ...]:
        """The kernel's arguments, followed by those for init."""
        return self.arguments + self.init_arguments

    @property
    def memory_limit(self) -> int | None:
        """The limit that `mem=` sets, in bytes. Each `mem=` removes the memory above it, so the smallest counts."""
        limits = []
        for argument in self.arguments:
            if match := _MEMORY_LIMIT.fullmatch(normalise(argument)):
                number, suffix = match.groups()
                limits.append(int(number, 0) * _SIZE_SUFFIXES[suffix.upper()])
        return min(limits, default=None)

    def value(self, name: str) -> str | None:
        """Return the value of the last kernel argument with this name, or None if there is none."""
        values = [value_of(argument) for argument in self.arguments if name_of(argument) == name]
        return values[-1] if values else None

    def has_in_effect(self, argument: str) -> bool:
        """Return True if the last kernel argument with this argument's name has the same value."""
        return self.value(name_of(argument)) == value_of(argument)

    def without(self, is_unwanted: Callable[[str], bool]) -> "CommandLine":
        """Return the line without the unwanted arguments, on either side of `--`.

        Some kernels find options such as `spectre_v2=` by scanning the raw text, which does not stop at `--`.
        """
        return CommandLine(
            tuple(argument for argument in self.arguments if not is_unwanted(argument)),
            tuple(argument for argument in self.init_arguments if not is_unwanted(argument)),
        )

    def adding(self, arguments: Iterable[str]) -> "CommandLine":
        """Return the line with more kernel arguments, placed last before any `--`."""
        return replace(self, arguments=(*self.arguments, *arguments))

    def missing_from(self, other: "CommandLine") -> tuple[str, ...]:
        """Return the arguments of this line that the other line lacks, in order. Repeats count."""
        unmatched = Counter(map(normalise, other.all_arguments))
        missing = []
        for argument in self.all_arguments:
            if unmatched[normalise(argument)]:
                unmatched[normalise(argument)] -= 1
            else:
                missing.append(argument)
        return tuple(missing)


def marker_in(cmdline: str | None) -> str | None:
    """Return the token that follows `MARKER` in a command line, or None if labctl did not make this boot."""
    for argument in split_arguments(cmdline or ""):
        if argument.startswith(MARKER):
            return argument.removeprefix(MARKER)
    return None


def describe_difference(before: CommandLine, after: CommandLine) -> str:
    """Describe how a command line changed, as in `without quiet; with nopti`. Return "" if it did not.

    Repeats don't count, because a kernel adds its built-in arguments again at each boot.
    """
    parts = []
    for label, line, other in (("without", before, after), ("with", after, before)):
        in_other = set(map(normalise, other.all_arguments))
        only_here = [argument for argument in line.all_arguments if normalise(argument) not in in_other]
        if only_here:
            parts.append(f"{label} {' '.join(only_here)}")
    return "; ".join(parts)
