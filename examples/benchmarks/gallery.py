"""Run every example, or those named, and copy the pictures and printed output into the manual."""

import shutil
import subprocess
import sys
import time

from _report import ROOT

named = [ROOT / "examples" / f"{name}.py" for name in sys.argv[1:]]
for example in named or sorted((ROOT / "examples").glob("*.py")):
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, example], cwd=ROOT)
    (ROOT / "docs" / "results" / f"{example.stem}.txt").write_bytes(printed)
    for picture in (ROOT / "output").glob(f"{example.stem}.png"):
        shutil.copy(picture, ROOT / "docs" / "results")
    print(f"{example.name}: {time.perf_counter() - start:.0f} s", flush=True)
