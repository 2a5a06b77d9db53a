"""A page of the manual whose figures are measured and whose statements are checked."""

import re
import shutil
import sys
from pathlib import Path
from string import Template

from _report import ROOT, Report, provenance


class Page(Report):
    """Fills NAME_page.md in. Finished fits are kept until then, so a killed run resumes."""

    def __init__(self, name, description):
        super().__init__(description, sections=True)
        self.name, self.values, self.untrue = name, {}, []
        self.template = Path(__file__).with_name(f"{name}_page.md").read_text(encoding="utf-8")
        self.cache = Path("output") / f"{name}_cache" / self.size("full", "quick")
        self.cache.mkdir(parents=True, exist_ok=True)
        self.options = {"memory": self.cache} | self.size(
            {"n_jobs": -1, "n_seeds": 3}, {"n_seeds": 1, "n_test": 100, "verbose": False}
        )

    def measures(self, heading):
        """With ``--only``, the page keeps its other sections as they are."""
        if self.arguments.only in (None, heading):
            return True
        published = (ROOT / "docs" / f"{self.name}.md").read_text(encoding="utf-8")
        section = re.compile(rf"^## {re.escape(heading)}\n.*?(?=^## |\Z)", re.DOTALL | re.MULTILINE)
        self.template = section.sub(lambda _: section.search(published)[0], self.template)
        return False

    def states(self, words, holds):
        """Record whether the measurements bear out these words of the page."""
        if words not in " ".join(self.template.split()):
            self.untrue.append(f"The page does not say: {words}")
        elif not holds and not self.quick:
            self.untrue.append(f"The measurements contradict: {words}")

    def write(self):
        text = Template(self.template).substitute(self.values, provenance=provenance())
        if self.untrue:
            draft = self.cache.parent / "draft.md"
            draft.write_text(text, encoding="utf-8")
            sys.exit("\n".join([*self.untrue, f"See {draft}, mend the text and run this again."]))
        (self.pages / f"{self.name}.md").write_text(text, encoding="utf-8")
        shutil.rmtree(self.cache)  # so that the next run measures the code as it then is
        print(f"Wrote {self.pages / self.name}.md")
