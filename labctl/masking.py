"""Recognising the secrets among a command's environment variables, and masking them in text."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any, Self

MASK = "***"

_SHORTEST_MASKED_IN_TEXT = 4
"""A shorter value, such as `1`, would match too much other text."""
_SECRET_NAME = re.compile(
    r"PASSW(OR)?D|PASSPHRASE|SECRET|CREDENTIAL|(?<!BY)PASS\d*(_|$)|(PWD|TOKEN)\d*(_|$)"
    r"|(^|_)(PW|PIN|CREDS|COOKIE|AUTH|AUTHORIZATION|(API|ACCESS|PRIVATE)?KEY)_?\d*$"
)
_NOT_SECRET_NAME = re.compile(r"^(OLD)?PWD$|(FILE|_PATH|_DIR|_COUNT|_SIZE|_LENGTH)$")
_QUOTED = r"""\"{3}.*?\"{3}|'{3}.*?'{3}|"(?:[^"\\]|\\.)*+"?|'[^']*+'?"""
_PASSWORDS_IN_VALUE = [
    re.compile(r"://[^\s:/@]*+:(?P<password>[^\s\"]{1,1000})@"),  # postgres://user:password@host
    re.compile(r"(?:^|(?<=[\s\"']))\w++/(?P<password>[^\s/@\"']++)@"),  # Oracle's user/password@service
    re.compile(r"(?i)(?:password|passwd|pwd|secret|token|api_?key) ?= ?(?P<password>'[^']++'|[^\s;&\"']++)"),
    re.compile(r"(?i)(?:--password|\bbearer) (?P<password>[^\s\"']++)"),
]
_ASSIGNED_NAME = re.compile(r"(?<!\w)(\w++)[\"']?\s*+[=:]\s*+")
_ASSIGNED_VALUE = re.compile(rf"{_QUOTED}|[^,}}\n]*", re.DOTALL)


def secrets_in(name: str, value: object) -> list[str]:
    """Return what is secret in a variable: its value if its name says so, or else any passwords within its value."""
    if _is_secret_name(name):
        return [str(value)] if value != "" else []
    return [match["password"].strip("'") for pattern in _PASSWORDS_IN_VALUE for match in pattern.finditer(str(value))]


def masked_env(env: Mapping[str, Any]) -> dict[str, Any]:
    """Return the variables with their secrets masked."""
    return {name: _masked_value(name, value) for name, value in env.items()}


def mask_assignments(text: str) -> str:
    """Mask the secrets in text that sets variables, such as a line of a recipe. It need not be valid TOML."""
    pieces, position = [], 0
    for assignment in _ASSIGNED_NAME.finditer(text):
        if assignment.start() >= position and _is_secret_name(assignment[1]):
            value = _ASSIGNED_VALUE.match(text, assignment.end())
            assert value
            # Within a string, such as "host=db password=x", the value ends sooner. `_mask_passwords` finds those.
            if not _is_in_string(text[position : value.start()]):
                pieces += [_mask_passwords(text[position : value.start()]), f'"{MASK}"']
                position = value.end()
    return "".join([*pieces, _mask_passwords(text[position:])])


def mask_command(command: str) -> str:
    """Mask the secrets that a `labctl run` command gives with `--set`."""
    if "env" not in command.lower():
        return command
    arguments = shlex.split(command)
    masked = [mask_assignments(text) if re.match(r"(?i)[^=]*\benv\s*=", text) else text for text in arguments]
    return command if masked == arguments else shlex.join(masked)


class Secrets:
    """The secrets of one recipe. It is false if there are none."""

    def __init__(self, environments: Iterable[Mapping[str, Any]] = ()) -> None:
        texts = set()
        for env in environments:
            for name, value in env.items():
                for secret in secrets_in(name, value):
                    texts |= _spellings(secret)
                    if len(secret) < _SHORTEST_MASKED_IN_TEXT:
                        texts.add(f"{name}={value}")
        self._longest_first = sorted(texts, key=len, reverse=True)

    @classmethod
    def of_recipe(cls, recipe: Mapping[str, Any]) -> Self:
        """Return the secrets of a recipe in its stored form."""
        return cls(case.get("params", {}).get("env", {}) for case in recipe.get("cases", ()))

    def __bool__(self) -> bool:
        return bool(self._longest_first)

    def mask(self, text: str) -> str:
        """Return the text with each secret masked."""
        for secret in self._longest_first:
            text = text.replace(secret, MASK)
        return text

    def mask_params(self, params: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return a run's parameters with the secrets masked, in `env` and wherever else they are repeated."""
        if "env" not in params:
            return params
        return self._mask_values(params) | {"env": self._mask_values(masked_env(params["env"]))}

    def _mask_values(self, table: Mapping[str, Any]) -> dict[str, Any]:
        return {key: self.mask(value) if isinstance(value, str) else value for key, value in table.items()}


def _is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name.upper())) and not _NOT_SECRET_NAME.search(name.upper())


def _is_in_string(text_before: str) -> bool:
    """Return True if the text ends within quotation marks."""
    strings = list(re.finditer(_QUOTED, text_before + "\0", re.DOTALL))
    return bool(strings) and strings[-1][0].endswith("\0")


def _masked_value(name: str, value: Any) -> Any:
    if not secrets_in(name, value):
        return value
    return MASK if _is_secret_name(name) else _mask_passwords(str(value))


def _mask_passwords(text: str) -> str:
    for pattern in _PASSWORDS_IN_VALUE:
        for match in reversed(list(pattern.finditer(text))):
            text = text[: match.start("password")] + MASK + text[match.end("password") :]
    return text


def _spellings(secret: str) -> set[str]:
    """Return a secret and each of its lines, as they are and as a shell, JSON and Python escape them."""
    spellings = set()
    for text in (secret, *secret.splitlines()):
        if len(text.strip()) >= _SHORTEST_MASKED_IN_TEXT:
            escaped = {text.replace("'", quote) for quote in ("'\"'\"'", "'\\''")}
            spellings |= {text, text.strip(), json.dumps(text)[1:-1], repr(text)[1:-1], *escaped}
    return spellings
