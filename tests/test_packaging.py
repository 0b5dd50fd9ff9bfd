import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_installed_outside_the_checkout_it_runs_quick(tmp_path, way):
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    if way == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
        (source,) = tmp_path.glob("*.whl")
    elif shutil.which("git") and (ROOT / ".git").exists():
        source = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is no git checkout")
    target = tmp_path / "installed"
    subprocess.run([*pip, "install", "--no-deps", "--target", target, source], check=True)
    assert (target / "labctl/_data/layouts/overview.toml").exists()

    def installed(*args):
        command = ["env", f"PYTHONPATH={target}", *args]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    assert str(target) in installed(sys.executable, "-c", "from labctl import paths; print(paths.shipped('recipes'))")
    short = ["--rounds", "1", "--set", "warmup=0", "--set", "duration=1", "--set", "scale=1"]
    assert "process-hardened" in installed(target / "bin/labctl", "run", "quick", *short)
