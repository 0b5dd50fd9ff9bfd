"""Adding a host to the list, and dropping one."""

from typing import Any

from textual.app import App

from labctl.hosts.login import LOCAL, parse_address
from labctl.hosts.ssh.config import aliases
from labctl.tui.dialogs.confirm import ConfirmDialog
from labctl.tui.dialogs.input import InputDialog
from labctl.tui.state.app_state import AppState
from labctl.tui.state.snapshot import HostView


async def add_host(app: App[Any], state: AppState) -> None:
    """Ask for a host, suggesting the aliases of the SSH config, and remember it."""
    suggestions = [name for name in (LOCAL, *aliases(state.login.ssh_config)) if name not in state.host_names]
    text = "[user@]name[:port], or an alias from the SSH config."
    if suggestions:
        text += " ↓ picks one from the list."
    if name := await app.push_screen_wait(
        InputDialog("Add a host", text, check=parse_address, suggestions=suggestions)
    ):
        state.add_host(name)


async def forget_host(app: App[Any], state: AppState, host: HostView) -> None:
    """Ask the user, then drop a host from the list."""
    text = f"{host.change_notice}\nIts experiments stay in the history, and nothing on it is touched.".strip()
    dialog = ConfirmDialog(f"Drop {host.name} from the list?", text, "Drop it", dangerous=bool(host.change_notice))
    if await app.push_screen_wait(dialog):
        state.forget_host(host.name)
