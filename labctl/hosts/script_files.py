"""Loading the shell, awk and Perl scripts that labctl runs on hosts."""

from functools import cache
from importlib import resources

from labctl.hosts.shell import quote


@cache
def script_text(package: str, name: str) -> str:
    """Return the text of the file `scripts/NAME` in a package."""
    return resources.files(package).joinpath("scripts", name).read_text(encoding="utf-8")


def shell_variables(**variables: object) -> str:
    """Return shell code that sets these variables, one on each line. The values are quoted."""
    return "".join(f"{variable}={quote(value)}\n" for variable, value in variables.items())


def shell_script(package: str, name: str, /, *arguments: object, **variables: object) -> str:
    """Return a shell script with its positional arguments and variables set, for `Host.run` or `Host.start`.

    The values are quoted, so the shell treats them as text.
    """
    return f"{shell_variables(**variables)}set -- {quote(*arguments)}\n{script_text(package, name)}"


def perl_command(package: str, name: str, /, *arguments: object) -> list[str]:
    """Return the command that runs a Perl script with these arguments."""
    return ["perl", "-e", script_text(package, name), "--", *map(str, arguments)]
