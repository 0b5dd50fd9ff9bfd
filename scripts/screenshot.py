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

_SIZE = (150, 38)
# Without the panels that show a machine's paths and command line.
_LAYOUT = """
grid = ["vulnerabilities chart", "flags chart", "flags compare", "cores compare"]
columns = [2, 3]
rows = [10, 9, 1, 14]
"""
_FONTS = '"DejaVu Sans Mono", Menlo, Consolas, monospace'


async def picture(history: History, layout: Path) -> str:
    """Late in the last round, while the comparison has its interval and the curve is still being drawn."""
    lab = AppState(history)
    app = LabApp(lab, layout=str(layout))
    async with app.run_test(size=_SIZE) as pilot:
        while lab.running or not lab.scene.standing:
            await pilot.pause(0.2)
            now = lab.scene.standing
            if not now or not now.run or now.run.id != now.progress.run or now.run.profile == now.experiment.baseline:
                continue
            if now.run.round == now.experiment.rounds and len(now.curve) >= len(now.behind_curve) - 2:
                return app.export_screenshot(title="labctl", simplify=True)
    raise SystemExit("the experiment ended before its last round; try `labctl run quick` to see why")


def self_contained(svg: str) -> str:
    """Without the fonts that would be fetched from the web."""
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
                svg = self_contained(asyncio.run(picture(history, layout)))
        finally:
            subprocess.run([*labctl, "stop", "last"], check=False)
    shown = " ".join(re.findall(r">([^<]+)</text>", svg))
    private = [rf"\b{re.escape(it)}\b" for it in (socket.gethostname(), getpass.getuser())]
    if found := re.search("|".join([r"(?<![\w/])/\w+/\w+", *private]), shown):
        raise SystemExit(f"the screen shows {found[0]!r}, which is this machine's; nothing was saved")
    output.write_text(svg, encoding="utf-8")
    print(f"Wrote {output}")


if __name__ == "__main__":
    main()
