"""``binopt show``."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from binopt._study import STATES, Study
from binopt.cli._columns import as_time
from binopt.cli._study import echo, gist, open_history, path_argument, result_of, say, to_json
from binopt.space import Space

if TYPE_CHECKING:
    from binopt._study import Result

N_LISTED = 10
INDENT = 11


@click.command()
@path_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--estimate", is_flag=True, hidden=True, expose_value=False)  # now the default
def show(study_path: str, as_json: bool) -> None:
    """Show the best design, and how the study stands."""
    study = open_history(study_path)
    if study.functions:
        say(f"The study's Python functions are not applied here: {', '.join(study.functions)}.")
    result = result_of(study)
    echo(to_json(facts(study, result)) if as_json else summary(study, result))


def facts(study: Study, result: "Result") -> dict[str, Any]:
    """Return how a study stands, as JSON data."""
    best = {"trial": result.best_trial, "y": result.fun, "x": result.x} if result.success else None
    counts: Counter[str] = Counter(trial.state for trial in study.trials)
    pending = zip(study.pending, study.space.inverse_transform(study.pending_rows), strict=True)
    return {
        "space": study.description,
        "direction": study.goal.direction,
        "seed": study.seed,
        "method": study.method,
        "counts": {state: counts[state] for state in STATES},
        "best": best,
        "is_estimate": result.is_estimate,
        "excluded": [{"trial": number, "rule": rule} for number, rule in result.excluded.items()],
        "pending": [
            {"trial": t.number, "x": x, "asked_at": as_time(t.asked_at)} for t, x in pending
        ],
        "failed": [
            {"trial": t.number, "error": t.error} for t in study.told if t.state == "failed"
        ],
    }


def summary(study: Study, result: "Result | None" = None) -> str:
    """Return how a study stands, as text."""
    known = facts(study, result_of(study) if result is None else result)
    lines = {
        "space": [str(study.space)],
        "direction": [known["direction"]],
        "trials": [", ".join(f"{count} {state}" for state, count in known["counts"].items())],
        "best": ["none yet"],
    }
    if best := known["best"]:
        kind = ", estimated from noisy values" if known["is_estimate"] else ""
        lines["best"] = [f"{best['y']:.10g} in trial {best['trial']}{kind}"]
        lines["x"] = _design_lines(study.space, best["x"])
    if known["excluded"]:
        lines["cannot win"] = _first(
            [f"trial {e['trial']}: {e['rule']}" for e in known["excluded"]]
        )
    if known["pending"]:
        lines["pending"] = [" ".join(_first([str(each["trial"]) for each in known["pending"]]))]
    if known["failed"]:
        last = known["failed"][-1]
        reason = gist(last["error"] or "no reason given")
        lines["failed"] = [f"last in trial {last['trial']}: {reason}"]
    indent = "\n" + " " * INDENT
    return "\n".join(f"{name:<{INDENT}}{indent.join(texts)}" for name, texts in lines.items())


def _first(items: list[str]) -> list[str]:
    return items[:N_LISTED] + [f"and {len(items) - N_LISTED} more"] * (len(items) > N_LISTED)


def _design_lines(space: Space, x: Any) -> list[str]:
    """Return a design as a line of JSON, or if it has grids, with a line for each of their rows."""
    if all(len(block.shape) < 2 for block in space.blocks):
        return [to_json(x, ensure_ascii=False)]
    lines = []
    for name in space.names:
        part = x if name is None else x[name]
        if np.ndim(part) < 2:
            lines.append(f"{name}: {to_json(part, ensure_ascii=False)}")
            continue
        lines += [] if name is None else [f"{name}:"]
        rows = part.reshape(len(part), -1).tolist()  # any further axes follow on in the row
        cells = [[to_json(value, ensure_ascii=False) for value in row] for row in rows]
        width = max(len(cell) for row in cells for cell in row)
        lines += [" ".join(cell.rjust(width) for cell in row) for row in cells]
    return lines
