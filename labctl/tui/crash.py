"""Reporting a bug in code that may log in to a host."""

import contextlib
import traceback
from collections.abc import Iterator
from typing import Any

from textual.app import App

from labctl.tui.text import plain


@contextlib.contextmanager
def exit_on_crash(app: App[Any]) -> Iterator[None]:
    """End the app with a plain traceback if the block raises.

    Use it in every worker. Textual's own report prints local variables, and during a login one holds the password.
    """
    try:
        yield
    except Exception:
        report = f"{traceback.format_exc()}labctl's TUI has crashed. Running experiments are not affected."
        app.exit(return_code=1, message=plain(report))
