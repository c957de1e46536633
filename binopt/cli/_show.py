"""``binopt show``."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from binopt._study import STATES, Goal, Study, Trial
from binopt._tables import outputs_as_json
from binopt.cli._columns import as_time
from binopt.cli._study import gist, open_history, path_argument, result_of, say, to_json
from binopt.space import Space

if TYPE_CHECKING:
    from binopt._study import Result

N_LISTED = 10
INDENT = 11
MAX_DESIGN = 200  # characters, in the table of a Pareto set
USUAL = ["complete", "failed", "pending", "cancelled"]  # the states that are counted even at 0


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
    click.echo(to_json(facts(study, result)) if as_json else summary(study, result))


def facts(study: Study, result: "Result") -> dict[str, Any]:
    """Return how a study stands, as JSON data."""
    goal, counts = study.goal, Counter[str](trial.state for trial in study.trials)
    scores = dict(zip(result.trials, result.scores.tolist(), strict=True))

    def told(number: int) -> dict[str, Any]:
        outputs = (trial := study.trials[number]).outputs or {}
        named = {} if list(outputs) == ["y"] else {"outputs": outputs_as_json(outputs)}
        return {"trial": number, "y": scores[number], "x": design(trial)} | named

    def design(trial: Trial) -> Any:
        return study.space.inverse_transform(trial.row[None])[0]

    winners = list(map(told, np.ravel(result.best_trial).tolist())) if result.success else []
    description = {key: value for key, value in study.description.items() if key != "candidates"}
    return {
        "space": description,
        **goal.describe(),
        "seed": study.seed,
        "method": study.method,
        "counts": {state: counts[state] for state in STATES if counts[state] or state in USUAL},
        "cost": result.cost,
        "related": [
            {"name": each["name"], "results": len(each["designs"])} for each in study.related
        ],
        "best": winners[0] if winners and goal.n_objectives == 1 else None,
        "pareto": winners if goal.n_objectives > 1 else None,
        "nearest_miss": None if result.nearest_miss is None else told(result.nearest_miss),
        "is_estimate": result.is_estimate,
        "excluded": [{"trial": number, "rule": rule} for number, rule in result.excluded.items()],
        "pending": [
            {"trial": trial.number, "x": design(trial), "asked_at": as_time(trial.asked_at)}
            for trial in study.pending
        ],
        "failed": [
            {"trial": t.number, "error": t.error} for t in study.told if t.state == "failed"
        ],
    }


def summary(study: Study, result: "Result") -> str:
    """Return how a study stands, as text."""
    known, goal = facts(study, result), study.goal
    is_plain = goal.objectives == ("y",) and not goal.limits
    lines = {
        "space": [str(study.space)],
        **({"direction": [goal.direction]} if is_plain else {"goal": [str(goal)]}),
        "trials": [", ".join(f"{count} {state}" for state, count in known["counts"].items())],
    }
    if study.space.fidelity is not None:
        counts = Counter(str(x[study.space.fidelity]) for x in result.x_iters)
        each_level = "".join(f", {count} at {level}" for level, count in counts.items())
        lines["cost"] = [f"{result.cost:.10g} for {result.nfev} results{each_level}"]
    if known["related"]:
        lines["related"] = [f"{e['name']}, {e['results']} results" for e in known["related"]]
    kind = ", estimated from noisy values" if known["is_estimate"] else ""
    if known["pareto"]:
        lines["pareto"] = [f"{len(known['pareto'])} designs{kind}", *_pareto_lines(known, goal)]
    elif best := known["best"]:
        lines["best"] = [f"{best['y']:.10g} in trial {best['trial']}{kind}"]
    elif miss := known["nearest_miss"]:
        lines["best"] = [f"none keeps the limits yet; the nearest miss is trial {miss['trial']}"]
    else:
        lines["best"] = ["none yet"]
    if shown := known["best"] or known["nearest_miss"]:
        lines["x"] = _design_lines(study.space, shown["x"])
        if "outputs" in shown:
            outputs = (study.trials[shown["trial"]].outputs or {}).items()
            lines["outputs"] = _first([f"{name}: {_gist_of(value)}" for name, value in outputs])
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


def _pareto_lines(known: dict[str, Any], goal: Goal) -> list[str]:
    """Return a table of the whole Pareto set, with each design if that fits on the line."""
    rows = [["trial", *goal.names]]
    rows += [[str(each["trial"]), *(f"{y:.6g}" for y in each["y"])] for each in known["pareto"]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    designs = ["x", *(to_json(each["x"], ensure_ascii=False) for each in known["pareto"])]
    fits = max(map(len, designs)) <= MAX_DESIGN
    return [
        "  ".join([*map(str.rjust, row, widths), design * fits]).rstrip()
        for row, design in zip(rows, designs, strict=True)
    ]


def _gist_of(value: Any) -> str:
    if not np.ndim(value):
        return f"{value:.10g}"
    if np.iscomplexobj(value):
        return f"{value.size:,} complex numbers"
    return f"{value.size:,} numbers, from {value.min():.6g} to {value.max():.6g}"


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
