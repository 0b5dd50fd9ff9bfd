"""The `[server]` table of a recipe, and the checks on it that all kinds of server share."""

import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from labctl.hosts.facts.read import CPU, parse_cpu_list
from labctl.hosts.transport import SocketAddress
from labctl.model.facts import Facts
from labctl.paths import expanded
from labctl.servers.dump_file import inspect_dump


def _validate_cpu_list(value: object) -> str:
    text = str(value).replace(" ", "")
    span = r"\d{1,5}(?:-\d{1,5})?"
    if not re.fullmatch(rf"{span}(?:,{span})*", text) or not all(map(parse_cpu_list, text.split(","))):
        raise ValueError(f'{value!r} is not a list of CPUs; write it like "0-3,8"')
    return text


def _validate_version(value: object) -> str:
    if not re.fullmatch(r"\d{1,4}(\.\d{1,4}){0,2}", str(value)):
        raise ValueError(f'{value!r} is not a version; write it like "16" or "9.5"')
    return str(value)


def _validate_absolute_path(path: str) -> str:
    if not path.startswith("/") or not path.isprintable():
        raise ValueError(f"{path!r} is not an absolute path on the host; start it with /")
    return path.rstrip("/") or "/"


def parse_server_address(text: str) -> SocketAddress:
    """Parse `server.address`: a socket's path, or `name:port`. Raise ValueError if it is neither."""
    if text.startswith("/"):
        return _validate_absolute_path(text)
    match = re.fullmatch(r"(?:\[([\w:.%]+)\]|(\w[\w.-]*)):(\d{1,5})", text)
    if not match or not 0 < int(match[3]) < 65536:
        raise ValueError(f'{text!r} is not an address; write a socket\'s path, or a name and port like "db1:5432"')
    return match[1] or match[2], int(match[3])


def _validate_address(text: str) -> str:
    parse_server_address(text)
    return text


def _validate_dump(name: str, info: ValidationInfo) -> str:
    """Check the dump that a recipe names, and return its absolute path. A stored recipe's dump may be gone."""
    if not info.context:
        return name
    path = (Path(info.context["folder"]) / expanded(name)).resolve()
    inspect_dump(path)
    return str(path)


def _validate_database_name(name: str) -> str:
    if not name or not name.isprintable() or len(name.encode()) > 63:
        raise ValueError(f"{name!r} is not the name of a database")
    return name


CpuList = Annotated[str, BeforeValidator(_validate_cpu_list)]
"""A list of CPUs, such as `0-3,8`."""

_AbsolutePath = Annotated[str, AfterValidator(_validate_absolute_path)]
_DatabaseName = Annotated[str, AfterValidator(_validate_database_name)]

_USER_DATA_KEYS = ("dump", "database", "template")


def pinning_refusals(key: str, cpus: str | None, facts: Facts) -> tuple[str, ...]:
    """Refuse a recipe key that names CPUs which are not online. `taskset` would silently ignore them."""
    online = facts.files.get(f"{CPU}/online")
    if cpus and online and not set(parse_cpu_list(cpus)) <= set(parse_cpu_list(online)):
        return (f"{key} = {cpus!r} names CPUs that are not online; choose from {online}",)
    return ()


class ServerSpec(BaseModel):
    """The `[server]` table for one case. The field names are recipe keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    programs: _AbsolutePath | None = None
    """A directory on the host that holds the server's programs."""
    version: Annotated[str, BeforeValidator(_validate_version)] | None = None
    data_dir: _AbsolutePath | None = None
    cpus: CpuList | None = None
    """The CPUs to pin the server to."""
    settings: dict[str, str | int | float | bool] = {}
    listen: str | None = Field(default=None, pattern=r"^[\w:][\w:.%-]*$")
    """The host's address at which a load host reaches a managed server."""
    port: int | None = Field(default=None, ge=1024, le=65535)
    """The TCP port of a managed server. By default labctl finds a free one."""

    address: Annotated[str, AfterValidator(_validate_address)] | None = None
    """The address of an existing server: a socket's path or `name:port`, as the host sees it."""
    user: str | None = Field(default=None, min_length=1)
    restart: str | None = None
    """The shell command that restarts the existing server."""

    dump: Annotated[str, Field(min_length=1), AfterValidator(_validate_dump)] | None = None
    """The path, on the controller, of a dump to restore into a managed PostgreSQL server."""
    database: _DatabaseName | None = None
    """A database on the existing PostgreSQL server, to read in place."""
    template: _DatabaseName | None = None
    """A database on the existing PostgreSQL server, to copy."""

    @property
    def user_data_key(self) -> str | None:
        """The key that names the user's own data, if one does."""
        return next((key for key in _USER_DATA_KEYS if getattr(self, key)), None)

    @model_validator(mode="after")
    def _check_keys_fit_together(self) -> Self:
        """Refuse a mix of keys for a managed server and keys for an existing one."""
        if len(keys := [key for key in _USER_DATA_KEYS if getattr(self, key)]) > 1:
            raise ValueError(f"{' and '.join(keys)} each say where the data comes from; keep one")
        if self.address:
            for key in ("data_dir", "cpus", "settings", "listen", "port", "dump"):
                if getattr(self, key):
                    raise ValueError(f"{key} is for labctl's own server, but address names an existing one; drop one")
        else:
            for key in ("user", "restart", "database", "template"):
                if getattr(self, key):
                    raise ValueError(f"{key} is for an existing server; name that with address, or drop {key}")
        return self


def is_loopback(name: str) -> bool:
    """Return True if a host name or IP address means "this machine"."""
    return name in ("localhost", "::1") or name.startswith("127.")


def existing_server_refusals(server: ServerSpec, *, process_toggles: bool, load_host: bool) -> list[str]:
    """List the reasons why an experiment can't use the existing server. The list is empty for a managed server.

    The flags say whether any profile has process toggles, and whether the load comes from another host.
    """
    if not server.address:
        return []
    refusals = []
    if process_toggles:
        refusals.append(
            "process toggles need labctl's own server, because they are set as it starts; "
            "remove server.address, or the profiles with process toggles"
        )
    address = parse_server_address(server.address)
    if load_host and (isinstance(address, str) or is_loopback(address[0])):
        refusals.append(f"a load host can't reach {server.address}; set server.address to the host's name and port")
    return refusals
