"""Where a measurement's tables and figures go, and the note on how they were made."""

import argparse
import os
import platform
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
import torch
from scipy.stats import sem

ROOT = Path(__file__).resolve().parents[2]


class Report:
    """Writes into the manual; with ``--quick``, a tiny trial run writes into output/ instead."""

    def __init__(self, description, *, sections=False):
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--quick", action="store_true", help="only check that it runs")
        if sections:
            parser.add_argument("--only", metavar="HEADING", help="measure just one section")
        self.arguments = parser.parse_args()
        self.quick = self.arguments.quick
        self.pages = Path("output") if self.quick else ROOT / "docs"
        (self.pages / "results").mkdir(parents=True, exist_ok=True)

    def size(self, full, quick):
        return quick if self.quick else full

    def table(self, name, rows):
        text = f"{markdown(rows)}\n\n{provenance()}\n"
        (self.pages / "results" / f"{name}.md").write_text(text, encoding="utf-8")
        print(text)

    def figure(self, name, figure):
        figure.savefig(self.pages / "results" / f"{name}.png", dpi=100)


def markdown(rows):
    table = pd.DataFrame(rows).fillna("")
    head, *body = (
        f"| {' | '.join(map(str, line))} |" for line in [table.columns, *table.to_numpy()]
    )
    return "\n".join([head, "|---" * table.shape[1] + "|", *body])


def mean_and_range(values, digits=4):
    return f"{values.mean():.{digits}f} ({values.min():.{digits}f} to {values.max():.{digits}f})"


def mean_and_error(values, digits=3, sign=""):
    """The mean of independent values, with its standard error."""
    return f"{np.mean(values):{sign}.{digits}f} ± {sem(values):.{digits}f}"


def provenance():
    script = Path(sys.argv[0]).resolve().relative_to(ROOT).as_posix()
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu_info.read_text() if cpu_info.exists() else "")
    cpu = re.sub(r"\((R|TM)\)", "", model[1]) if model else platform.machine()
    return (
        f"From `bash run.sh python {script}` on {os.cpu_count()} cores ({cpu}), with torch "
        f"{torch.__version__} and scikit-learn {sklearn.__version__}."
    )
