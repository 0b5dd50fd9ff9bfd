"""`python scripts/screenshot.py` runs `quick` on this machine and saves the TUI in its last round as an SVG."""

import argparse
import asyncio
import getpass
import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from labctl.history.store import History
from labctl.tui.app import LabApp
from labctl.tui.state.app_state import AppState
from labctl.tui.state.snapshot import ExperimentView

_SIZE = (150, 38)
# Without the panels that show a machine's paths and command line.
_LAYOUT = """
grid = ["vulnerabilities chart", "flags chart", "flags compare", "cores compare"]
columns = [2, 3]
rows = [10, 9, 1, 14]
"""
_FONTS = '"DejaVu Sans Mono", Menlo, Consolas, monospace'


async def take_screenshot(history: History, layout: Path) -> str:
    """Return the screen late in the last round, when the comparison has its interval and the curve still grows."""
    state = AppState(history)
    app = LabApp(state, layout=str(layout))
    async with app.run_test(size=_SIZE) as pilot:
        while state.running or not state.snapshot.experiment_view:
            await pilot.pause(0.2)
            view = state.snapshot.experiment_view
            if view and is_late_in_last_round(view):
                return app.export_screenshot(title="labctl", simplify=True)
    raise SystemExit("the experiment ended before its last round; try `labctl run quick` to see why")


def is_late_in_last_round(view: ExperimentView) -> bool:
    """Return True if the last round's run of a profile other than the baseline is about to end."""
    run, experiment = view.run, view.experiment
    if not run or run.id != view.progress.run or run.profile == experiment.baseline:
        return False
    return run.round == experiment.rounds and len(view.curve) >= len(view.baseline_curve) - 2


def self_contained(svg: str) -> str:
    """Return the SVG without the fonts that would be fetched from the web."""
    svg = re.sub(r"(?s)@font-face \{.*?\}|<!--.*?-->", "", svg)
    return svg.replace("Fira Code, monospace", _FONTS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).parents[1] / "docs" / "screenshot.svg")
    output = parser.parse_args().output
    labctl = [sys.executable, "-m", "labctl"]
    os.environ.pop("NO_COLOR", None)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LABCTL_HOME"] = folder
        layout = Path(folder) / "custom.toml"
        layout.write_text(_LAYOUT)
        subprocess.run([*labctl, "run", "quick", "--detach"], check=True, stdout=subprocess.DEVNULL)
        try:
            with History() as history:
                svg = self_contained(asyncio.run(take_screenshot(history, layout)))
        finally:
            subprocess.run([*labctl, "stop", "last"], check=False)
    shown = " ".join(re.findall(r">([^<]+)</text>", svg))
    private = [rf"\b{re.escape(name)}\b" for name in (socket.gethostname(), getpass.getuser())]
    if found := re.search("|".join([r"(?<![\w/])/\w+/\w+", *private]), shown):
        raise SystemExit(f"the screen shows {found[0]!r}, which is this machine's; nothing was saved")
    output.write_text(svg, encoding="utf-8")
    print(f"Wrote {output}")


if __name__ == "__main__":
    main()
