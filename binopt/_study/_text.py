"""A result in a few lines, as plain text and as HTML."""

import html
import math
import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from binopt.space import as_plain

if TYPE_CHECKING:
    from binopt._study._result import Result

MAX_FACT = 600  # characters of a design, a space or a reason in a summary


def facts_of(result: "Result") -> dict[str, str]:
    """Return what a summary says, line by line."""
    failed = np.flatnonzero(np.isnan(result.func_vals))
    facts = {"best": "none: no design is feasible and has a value"}
    if result.success:
        kind = "lowest" if result.direction == "minimize" else "highest"
        kind += " estimate of the model" if result.is_estimate else " value"
        facts["best"] = f"{result.fun:.10g} in trial {result.best_trial} (the {kind})"
        facts["x"] = repr(as_plain(result.x))
    facts["evaluations"] = f"{result.nfev:,}" + f", {len(failed):,} failed" * bool(len(failed))
    if result.success:
        n_since = result.nfev - 1 - result.trials.index(result.best_trial)
        facts["evaluations"] += f"; {n_since:,} since the best"
    if len(values := np.sort(np.delete(result.func_vals, failed))):
        median = values[(len(values) - 1) // 2] / 2 + values[len(values) // 2] / 2
        facts["values"] = f"{values[0]:.6g} to {values[-1]:.6g}, median {median:.6g}"
    if len(failed):
        reason = result.errors[failed[-1]] or "no reason given"
        facts["last failure"] = f"trial {result.trials[failed[-1]]}: {reason}"
    facts["space"] = repr(result.space)
    return facts | ({"ended": result.message} if "message" in result else {})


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
