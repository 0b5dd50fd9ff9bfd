"""What the shell offers after Tab."""


def recipes(incomplete: str) -> list[str]:
    from labctl import paths

    return [name for name in paths.named_files("recipes") if name.startswith(incomplete)]


def hosts(incomplete: str) -> list[str]:
    import contextlib

    from labctl import paths
    from labctl.errors import LabError
    from labctl.history.store import History
    from labctl.hosts.login import LOCAL, Login
    from labctl.hosts.ssh.config import aliases

    names = [LOCAL]
    with contextlib.suppress(LabError, OSError):
        names += aliases(Login().ssh_config)
        if paths.history_file().exists():
            with History() as history:
                names += history.remembered_hosts()
    return [name for name in dict.fromkeys(names) if name.startswith(incomplete)]


def toggles(incomplete: str) -> list[str]:
    from labctl.hosts.facts.read import Facts
    from labctl.toggles.planning.build import available_toggles
    from labctl.toggles.planning.preflight import Preflight

    words = [
        f"{offer.name}={value}" for offer in available_toggles(Facts(), Preflight()) for value in offer.values or [""]
    ]
    return [word for word in words if word.startswith(incomplete)]


def profiles(incomplete: str) -> list[str]:
    from labctl.toggles.profiles import BUILT_IN

    return [name for name in BUILT_IN if name.startswith(incomplete)] + toggles(incomplete)
