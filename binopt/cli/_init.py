"""``binopt init``, and the file that describes a study."""

import re
import secrets
import tomllib
from pathlib import Path
from typing import Any

import click

from binopt._study import Goal, Study
from binopt._tables import read_text
from binopt.cli._study import say, study_argument
from binopt.space import Binary, Space

MAX_BYTES = 4_000_000
SETTINGS = ["direction", "seed", "method"]  # the keys of the file beside those of the space
KEYS = ["blocks", "constraints", *SETTINGS]


@click.command()
@study_argument
@click.option("--bits", metavar="SHAPE", help="Up to 10,000 bits, such as 48 or 20x20.")
@click.option(
    "--space",
    "space_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A TOML file of any space, with its constraints, direction and method.",
)
@click.option(
    "--direction", type=click.Choice(["minimize", "maximize"]), help="[default: minimize]"
)
@click.option("--seed", type=click.IntRange(0), help="Makes the study repeatable.")
def init(study: str, bits: str | None, space_file: Path | None, **options: Any) -> None:
    """Start a study in a new file."""
    if (bits is None) == (space_file is None):
        raise click.UsageError("Give either --bits or --space.")
    space, settings = _read(space_file) if space_file else (_bits(bits or ""), {})
    settings |= {name: value for name, value in options.items() if value is not None}
    direction = str(settings.get("direction", "minimize")).lower()
    method = settings.get("method", {})
    seed = settings.get("seed", secrets.randbits(32))
    _check(space, direction, seed, method)
    if not Study.create(study, space, Goal(direction), seed, method):
        raise ValueError(f"{study} exists already, and is left as it is.")
    say(f"Started {study}, to {direction} over {space}.")


def _bits(shape: str) -> Space:
    sides = [side.strip() for side in re.split("[xX×]", shape)]
    if not all(side.isdecimal() and int(side) for side in sides):
        raise click.UsageError(f"--bits takes a count or a shape, as 48 or 20x20, not {shape!r}.")
    return Space(Binary(tuple(map(int, sides))))


def _read(path: Path) -> tuple[Space, dict[str, Any]]:
    try:
        table = tomllib.loads(read_text(path, MAX_BYTES))
        settings = {key: table.pop(key) for key in SETTINGS if key in table}
        if unknown := [key for key in table if key not in KEYS]:
            raise ValueError(f"the keys {unknown} are unknown; it takes {KEYS}.")
        return Space.from_description(table), settings
    except UnicodeError as error:
        raise ValueError(f"{path} is not UTF-8 text, as TOML must be: {error}") from error
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{path}: {error}") from error


def _check(space: Space, direction: Any, seed: Any, method: Any) -> None:
    if direction not in ("minimize", "maximize"):
        raise ValueError(f'direction must be "minimize" or "maximize", not {direction!r}.')
    if type(seed) is not int or seed < 0:
        raise ValueError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    if method == {}:
        return  # the defaults suit every space, and need not be loaded

    from binopt._optimizer import METHOD, BinaryActiveOptimizer

    if not isinstance(method, dict) or method.keys() - set(METHOD):
        raise ValueError(f"[method] is a table that takes {METHOD}, not {method!r}.")
    BinaryActiveOptimizer(space, **method).check()
