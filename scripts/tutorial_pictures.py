"""Run the tutorials, and copy one figure from each one's report into docs/pictures: `make pictures`."""

import base64
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# picture: (the report that the tutorial writes, how the figure's caption starts)
FIGURES = {
    "rf-engineer": ("fit.html", "Estimated loss"),
    "researcher": ("learners/index.html", "The held-out"),
    "network-planner": ("day/energy.html", "The schedule"),
    "network-planner-day": ("day/energy.html", "The traffic"),
}


def copy_figures(runs: Path, pictures: Path) -> None:
    for name, (report, caption) in FIGURES.items():
        page = next(runs.glob(f"*/{report}")).read_text(encoding="utf-8")
        encoded, *_ = re.findall(rf'<img alt="{caption}[^"]*" src="data:image/svg\+xml;base64,([^"]*)"', page)
        (pictures / f"{name}.svg").write_bytes(base64.b64decode(encoded))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        tests = [sys.executable, "-m", "pytest", "tests/test_tutorials.py", "--basetemp", folder]
        subprocess.run(tests, cwd=ROOT, check=True)
        copy_figures(Path(folder), ROOT / "docs" / "pictures")
