"""``binopt show``."""

from collections import Counter
from typing import Any

import click
import numpy as np

from binopt._study import STATES, Study
from binopt.cli._columns import as_time
from binopt.cli._study import gist, open_history, open_optimizer, say, study_argument, to_json
from binopt.space import Space

N_LISTED = 10
INDENT = 11


@click.command()
@study_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--estimate", is_flag=True, help="In a noisy study, let the model pick the best.")
def show(study: str, as_json: bool, estimate: bool) -> None:
    """Show the best design, and how the study stands."""
    if estimate:  # from one reading of the file, since a run may be adding to it
        optimizer = open_optimizer(study)
        history, scores = optimizer.study_, optimizer.summarize().scores
    else:
        history, scores = open_history(study), None
    if history.method.get("noisy") and not estimate:
        say("The study is noisy, so its best value may be luck; see --estimate.")
    if history.functions:
        say(f"The study's Python functions are not applied here: {', '.join(history.functions)}.")
    click.echo(to_json(facts(history, scores)) if as_json else summary(history, scores))


def facts(history: Study, scores: Any = None) -> dict[str, Any]:
    def design(row: Any) -> Any:
        return history.space.inverse_transform(row[None])[0]

    result = history.result(scores)
    best = {"trial": result.best_trial, "y": result.fun, "x": result.x} if result.success else None
    counts: Counter[str] = Counter(trial.state for trial in history.trials)
    return {
        "space": history.description,
        "direction": history.goal.direction,
        "seed": history.seed,
        "method": history.method,
        "counts": {state: counts[state] for state in STATES},
        "best": best,
        "pending": [
            {"trial": trial.number, "x": design(trial.row), "asked_at": as_time(trial.asked_at)}
            for trial in history.pending
        ],
        "failed": [
            {"trial": trial.number, "error": trial.error}
            for trial in history.told
            if trial.state == "failed"
        ],
    }


def summary(history: Study, scores: Any = None) -> str:
    known = facts(history, scores)
    lines = {
        "space": history.space,
        "direction": known["direction"],
        "trials": ", ".join(f"{count} {state}" for state, count in known["counts"].items()),
        "best": "none yet",
    }
    if best := known["best"]:
        lines["best"] = f"{best['y']:.10g} in trial {best['trial']}"
        lines["x"] = f"\n{' ' * INDENT}".join(_design_lines(history.space, best["x"]))
    if numbers := [str(each["trial"]) for each in known["pending"]]:
        lines["pending"] = " ".join(numbers[:N_LISTED]) + " ..." * (len(numbers) > N_LISTED)
    if known["failed"]:
        last = known["failed"][-1]
        reason = gist(last["error"] or "no reason given")
        lines["failed"] = f"last in trial {last['trial']}: {reason}"
    return "\n".join(f"{name:<{INDENT}}{text}" for name, text in lines.items())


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
