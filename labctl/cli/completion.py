"""Tab completion. Each function takes the word typed so far, and returns the choices that start with it."""


def recipes(incomplete: str) -> list[str]:
    """Return the names of the built-in recipes and the user's own."""
    from labctl import paths

    return [name for name in paths.named_files("recipes") if name.startswith(incomplete)]


def hosts(incomplete: str) -> list[str]:
    """Return `local`, the aliases in the SSH config, and the remembered hosts."""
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


def profiles(incomplete: str) -> list[str]:
    """Return the built-in profiles, and each toggle with each of its values."""
    from labctl.model.facts import Facts
    from labctl.toggles.planning.build import available_toggles
    from labctl.toggles.preflight_result import Preflight
    from labctl.toggles.profiles import BUILT_IN

    choices = list(BUILT_IN)
    for toggle in available_toggles(Facts(), Preflight()):
        choices += [f"{toggle.name}={value}" for value in toggle.values or [""]]
    return [choice for choice in choices if choice.startswith(incomplete)]
