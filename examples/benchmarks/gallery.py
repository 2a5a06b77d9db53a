"""Run every example, and copy its picture and printed output into the manual."""

import shutil
import subprocess
import sys
import time

from _report import ROOT

for example in sorted((ROOT / "examples").glob("*.py")):
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, example], cwd=ROOT)
    (ROOT / "docs" / "results" / f"{example.stem}.txt").write_bytes(printed)
    shutil.copy(ROOT / "output" / f"{example.stem}.png", ROOT / "docs" / "results")
    print(f"{example.name}: {time.perf_counter() - start:.0f} s", flush=True)
