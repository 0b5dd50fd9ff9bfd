"""A kernel command line as words, split as the kernel splits it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

MARKER = "labctl.boot="
"""Proves which boot this is. labctl's other words follow it, and the kernel ignores a dotted name."""

_WORD = re.compile(r'(?:[^\s"]|"[^"]*(?:"|$))+', re.ASCII)
_MEMORY = re.compile(r"mem=(0[xX]0*[1-9a-fA-F][0-9a-fA-F]{0,15}|[1-9][0-9]{0,19})([kmgtpKMGTP]?)")
_FROM_LOADER = ("BOOT_IMAGE", "initrd")


def split_words(text: str) -> tuple[str, ...]:
    """Double quotes hold a word together, and stay in it."""
    return tuple(_WORD.findall(text))


def plain(word: str) -> str:
    """One spelling for all that the kernel reads alike: no quotes, and `_` for `-` in the name."""
    name, equals, value = word.replace('"', "").partition("=")
    return name.replace("-", "_") + equals + value


def name_of(word: str) -> str:
    return plain(word).partition("=")[0]


def check_words(text: str) -> str:
    """A user's further words, with single spaces between them. Raises ValueError."""
    if not text.strip():
        raise ValueError('cmdline is empty; give kernel words, such as "mem=32G"')
    if not text.replace("\t", " ").isprintable():
        raise ValueError("cmdline holds a line break or a control character; write its words on one line")
    if text.count('"') % 2:
        raise ValueError("cmdline has a double quote that is never closed")
    words = split_words(text)
    for word in words:
        if plain(word) == "__":
            raise ValueError("cmdline can't hold a lone --, since the words after it would not reach the kernel")
        if name_of(word) in _FROM_LOADER or word.lstrip('"').startswith("labctl."):
            raise ValueError(f"cmdline can't hold {word!r}, which the boot loader or labctl sets")
    return " ".join(words)


@dataclass(frozen=True)
class CommandLine:
    words: tuple[str, ...] = ()
    for_init: tuple[str, ...] = ()
    """A lone `--` and what follows it."""

    @classmethod
    def parse(cls, text: str | None) -> "CommandLine":
        """Without the words that a boot loader or labctl adds."""
        words = split_words(text or "")
        end = words.index("--") if "--" in words else len(words)
        marked = next((at for at, word in enumerate(words[:end]) if word.startswith(MARKER)), end)
        return cls(tuple(word for word in words[:marked] if name_of(word) not in _FROM_LOADER), words[end:])

    def __str__(self) -> str:
        return " ".join(self.words + self.for_init)

    def value(self, name: str) -> str | None:
        """Of the last word with this name."""
        values = [plain(word).partition("=")[2] for word in self.words if name_of(word) == name]
        return values[-1] if values else None

    @property
    def memory_limit(self) -> int | None:
        """In bytes. Each `mem=` takes away what lies above it, so the smallest counts."""
        sizes = [match for word in self.words if (match := _MEMORY.fullmatch(plain(word)))]
        return min((int(it[1], 0) * 1024 ** " KMGTP".index(it[2].upper() or " ") for it in sizes), default=None)

    def without(self, unwanted: Callable[[str], bool]) -> "CommandLine":
        # Some kernels find options such as spectre_v2= by a raw scan, which does not stop at `--`.
        return CommandLine(
            *(tuple(word for word in part if not unwanted(word)) for part in (self.words, self.for_init))
        )

    def adding(self, words: Iterable[str]) -> "CommandLine":
        return replace(self, words=(*self.words, *words))

    def lacking_in(self, other: "CommandLine") -> tuple[str, ...]:
        """The words of this line that the other does not have, in order."""
        theirs = Counter(map(plain, other.words + other.for_init))
        lacking = []
        for word in self.words + self.for_init:
            theirs[plain(word)] -= 1
            if theirs[plain(word)] < 0:
                lacking.append(word)
        return tuple(lacking)


def marker_in(cmdline: str | None) -> str | None:
    """The token of a boot that labctl made."""
    return next((word.removeprefix(MARKER) for word in split_words(cmdline or "") if word.startswith(MARKER)), None)


def difference(before: CommandLine, after: CommandLine) -> str:
    """`without quiet; with nopti`, or nothing. Repeats don't count: a kernel adds its built-in words at each boot."""

    def only_in(one: CommandLine, other: CommandLine) -> list[str]:
        theirs = {*map(plain, other.words + other.for_init)}
        return [word for word in one.words + one.for_init if plain(word) not in theirs]

    parts = (("without", only_in(before, after)), ("with", only_in(after, before)))
    return "; ".join(f"{label} {' '.join(words)}" for label, words in parts if words)
