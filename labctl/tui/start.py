"""Opening the TUI so that its first frame is already live."""

import asyncio
import gc
import importlib
import os
from collections.abc import Sequence

from labctl.history.store import History
from labctl.tui.state.app_state import AppState


async def open_tui(
    history: History, hosts: Sequence[str], experiment: int | None, layout: str | None, *, braille: bool, light: bool
) -> tuple[str, int]:
    """Gives what is left to say on the terminal, and the exit status."""
    # Textual waits a frame's time before it paints, which at its usual 60 is a third of a key's answer.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    lab = AppState(history, hosts, experiment)
    lab.refresh()
    # The first sample takes a tenth of a second of waiting, which passes while Textual is imported.
    await asyncio.to_thread(importlib.import_module, "labctl.tui.app")
    from labctl.tui.app import LabApp

    # The Linux console's fonts have no braille.
    braille = braille and not os.environ.get("LABCTL_NO_BRAILLE") and os.environ.get("TERM") != "linux"
    app = LabApp(lab, layout=layout, braille=braille, light=light or bool(os.environ.get("LABCTL_LIGHT")))
    app.after_first_frame = _settle
    return await app.run_async() or "", app.return_code or 0


def _settle() -> None:
    """Keep all that is loaded by now out of the collector's rounds, each of which would hold up a key for 0.1 s."""
    gc.freeze()
    gc.enable()
