"""Names and their values as plain text and as HTML."""

import html
import math
import textwrap
from collections.abc import Mapping
from typing import Any

MAX_FACT = 600  # characters of a design, a space or a reason in a summary


def facts_lines(facts: Mapping[str, Any]) -> str:
    """Return names and their texts as two columns of plain text."""
    return "\n".join(
        textwrap.fill(
            as_line(text, MAX_FACT),
            width=88,
            initial_indent=f"  {name:<14}",
            subsequent_indent=" " * 16,
        )
        for name, text in facts.items()
    )


def as_line(text: Any, limit: float = math.inf) -> str:
    """Return text as one printable line; one that is longer than `limit` loses its middle."""
    line = " ".join(str(text).splitlines())
    if len(line) > limit:
        half = int(limit - 1) // 2
        line = f"{line[:half]}…{line[-half:]}"
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in line)


def facts_table(facts: Mapping[str, Any]) -> str:
    """Return names and their texts as an HTML table."""
    cell = '<{0} style="text-align: left">{1}</{0}>'.format
    rows = [
        cell("th", html.escape(as_line(name))) + cell("td", html.escape(as_line(text, MAX_FACT)))
        for name, text in facts.items()
    ]
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"
