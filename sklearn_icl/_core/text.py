"""Plain text for the reports that a person prints."""

import textwrap
from collections.abc import Sequence


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return ""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)][:-1]
    lines = []
    for *cells, text in [header, *rows]:  # the last column may hold sentences
        start = "  ".join(map(str.ljust, cells, widths)) + "  "
        lines.append(start + ("\n" + " " * len(start)).join(textwrap.wrap(text, 64)))
    return "\n".join(lines)
