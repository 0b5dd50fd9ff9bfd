"""Opening the TUI so that its first frame already has live data."""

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
    """Run the TUI until the user quits. Return the message to print afterwards, and the exit status."""
    # Textual waits for one frame before it paints. At its usual 60 a second, that is a third of the time for a key.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    state = AppState(history, hosts, experiment)
    state.refresh()
    # The first sample takes a tenth of a second of waiting, which passes while a thread imports Textual.
    await asyncio.to_thread(importlib.import_module, "labctl.tui.app")
    from labctl.tui.app import LabApp

    # The Linux console's fonts have no braille.
    braille = braille and not os.environ.get("LABCTL_NO_BRAILLE") and os.environ.get("TERM") != "linux"
    light = light or bool(os.environ.get("LABCTL_LIGHT"))
    app = LabApp(state, layout=layout, braille=braille, light=light, after_first_frame=_freeze_loaded_objects)
    return await app.run_async() or "", app.return_code or 0


def _freeze_loaded_objects() -> None:
    """Turn the garbage collector on, but only for new objects. A pass over all would delay a key by 0.1 s."""
    gc.freeze()
    gc.enable()
