"""``binopt init`` and ``edit``."""

import re
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from binopt._study import Goal, Study, read_related
from binopt._tables import read_number
from binopt.cli._space_file import read_space_file
from binopt.cli._study import open_history, path_argument, say
from binopt.space import Binary, Space


def setup_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that state a space, a goal and related studies."""
    options = [
        click.option(
            "--space",
            "space_file",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            help="A TOML file of any space, with its constraints, goal and method.",
        ),
        click.option(
            "--objective",
            metavar="NAME",
            multiple=True,
            help="The output to optimize; repeat it for a trade-off.  [default: y]",
        ),
        click.option(
            "--direction",
            type=click.Choice(["minimize", "maximize"]),
            multiple=True,
            help="One for all objectives, or one for each.  [default: minimize]",
        ),
        click.option(
            "--limit",
            "limits",
            metavar="NAME=LOW:HIGH",
            multiple=True,
            help="Bounds on an output, such as visible=0.96: or cost=:5. NAME=: removes them.",
        ),
        click.option(
            "--related",
            metavar="STUDY",
            multiple=True,
            help="A study of a similar problem to learn from. It is only read; may be repeated.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@path_argument
@click.option("--bits", metavar="SHAPE", help="Up to 10,000 bits, such as 48 or 20x20.")
@setup_options
@click.option("--seed", type=click.IntRange(0), help="Makes the study repeatable.")
def init(
    study_path: str,
    bits: str | None,
    space_file: Path | None,
    seed: Any,
    related: tuple[str, ...],
    **options: Any,
) -> None:
    """Start a study in a new file."""
    if (bits is None) == (space_file is None):
        raise click.UsageError("Give either --bits or --space.")
    space, settings = read_space_file(space_file) if space_file else (_bits(bits or ""), {})
    goal, method = _goal(Goal(), settings, **options), settings.get("method", {})
    seed = settings.get("seed", secrets.randbits(32)) if seed is None else seed
    if type(seed) is not int or seed < 0:
        raise ValueError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    records = read_related(related, space, goal, study_path)
    _check_method(space, goal, method, records)
    if not Study.create(study_path, space, goal, seed, method, records):
        raise ValueError(f"{study_path} exists already, and is left as it is.")
    say(f"Started {study_path}, to {goal} over {space}.")


@click.command()
@path_argument
@setup_options
def edit(
    study_path: str, space_file: Path | None, related: tuple[str, ...], **options: Any
) -> None:
    """Change the space or the goal of a study. Every trial is kept, and scored anew.

    What neither the file nor an option states stays as it is.
    """
    if not (space_file or related or any(options.values())):
        raise click.UsageError("Give --space, --objective, --direction, --limit or --related.")
    study = open_history(study_path)
    space, settings = read_space_file(space_file) if space_file else (None, {})
    goal, method = _goal(study.goal, settings, **options), settings.get("method", study.method)
    records = read_related(related, space or study.space, goal, study_path) or study.related
    if not study.functions:
        _check_method(space or study.space, goal, method, records)
    study.edit(space, goal, method, records)
    if settings.get("seed", study.seed) != study.seed:
        say(f"The study keeps its seed, {study.seed}.")
    say(f"{study_path} is now to {study.goal} over {study.space}.")


def _bits(shape: str) -> Space:
    sides = [side.strip() for side in re.split("[xX×]", shape)]
    if not all(side.isdecimal() and int(side) for side in sides):
        raise click.UsageError(f"--bits takes a count or a shape, as 48 or 20x20, not {shape!r}.")
    return Space(Binary(tuple(map(int, sides))))


def _goal(
    goal: Goal, settings: dict[str, Any], limits: tuple[str, ...], **options: tuple[str, ...]
) -> Goal:
    """Return `goal` as changed first by a space file's settings, and then by the options."""
    parts = {name: settings[name] for name in options if name in settings}
    parts |= {name: list(each) if each[1:] else each[0] for name, each in options.items() if each}
    if isinstance(parts.get("direction"), str):
        parts["direction"] = parts["direction"].lower()
    if not isinstance(table := settings.get("limits", {}), dict):
        raise ValueError("limits must be a table, such as limits = {visible = {low = 0.96}}.")
    bounds = (
        {n: _bounds(n, each) for n, each in table.items()} if "limits" in settings else goal.limits
    )
    bounds = dict(bounds or {}) | dict(map(_limit_option, limits))
    bounds = {name: ends for name, ends in bounds.items() if tuple(ends) != (None, None)}
    return goal.changed(**parts, limits=bounds)


def _bounds(name: str, value: Any) -> Any:
    if isinstance(value, dict) and value.keys() <= {"low", "high"}:
        return value.get("low"), value.get("high")
    if isinstance(value, list) and len(value) == 2:
        return tuple(value)
    raise ValueError(f"The limit on {name!r} must be like {{low = 0, high = 1}}, not {value!r}.")


def _limit_option(text: str) -> tuple[str, tuple[float | None, float | None]]:
    found = re.fullmatch("(.+)=([^:=]*):([^:=]*)", text)
    if not found or any(end and read_number(end) is None for end in found.groups()[1:]):
        raise click.UsageError(f"--limit takes NAME=LOW:HIGH, as visible=0.96:, not {text!r}.")
    return found[1].strip(), (read_number(found[2]), read_number(found[3]))


def _check_method(space: Space, goal: Goal, method: Any, related: list[dict[str, Any]]) -> None:
    if method == {}:
        return  # the defaults suit every space and goal, and need not be loaded

    from binopt._optimizer import METHOD, BinaryActiveOptimizer

    if not isinstance(method, dict) or method.keys() - set(METHOD):
        raise ValueError(f"[method] is a table that takes {METHOD}, not {method!r}.")
    wanted = {"objective": goal.objective, "direction": goal.direction, "limits": goal.limits}
    optimizer = BinaryActiveOptimizer(space, **wanted, **method)
    optimizer.study_.related = related
    optimizer.check()
