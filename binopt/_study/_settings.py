"""What a study is started with, and must be resumed with."""

import json
import textwrap
from collections.abc import Collection
from typing import Any

from binopt.space import Space


def check_choice(parameter: str, value: Any, choices: Collection[Any]) -> None:
    """Raise unless `value` is one of `choices`."""
    if value not in list(choices):
        raise ValueError(f"Unknown {parameter} {value!r}; choose from {list(choices)}.")


def functions_in(description: dict[str, Any]) -> list[str]:
    """Return the names of a space's Python functions, which is all that a study keeps of them."""
    names = [each["name"] for each in description.get("constraints", []) if "name" in each]
    return names + [description[name] for name in ("canonical", "repair") if name in description]


def check_space(study: str, stored: dict[str, Any], given: dict[str, Any]) -> None:
    """Raise unless the two descriptions are of the same space, naming how they differ."""
    stored = Space.normalize_description(stored)
    if missing := _lacking(functions_in(stored), functions_in(given)):
        raise ValueError(
            f"{study} was started with the Python function {missing[0]}, as a constraint, repair "
            "or canonical. To go on, pass it again, in Python and under that name."
        )
    # The order of constraints means nothing.
    old, new = (each.get("constraints", []) for each in (stored, given))
    check_same(
        study,
        "space",
        stored | {"constraints": _lacking(old, new)},
        given | {"constraints": _lacking(new, old)},
    )


def check_same_entries(old: Space, new: Space) -> None:
    if old.site_names != new.site_names:
        raise ValueError(
            f"The history belongs to {old}, whose entries, order or shapes differ in {new}. "
            "Bounds, categories and rules may change; for other entries, start a new study."
        )


def check_same(study: str, name: str, stored: Any, given: Any) -> None:
    if difference := _difference(name, stored, given):
        raise ValueError(f"{study} has another {name}: {difference}. {how_to_change(name)}")


def how_to_change(name: str) -> str:
    return f"To change the study on purpose, call set_params({name}=...) on the optimizer."


def _lacking(items: list[Any], others: list[Any]) -> list[Any]:
    rest = list(items)
    for other in others:
        if other in rest:
            rest.remove(other)
    return rest


def _difference(place: str, stored: Any, given: Any) -> str | None:
    """Describe the first place at which two JSON values differ."""
    if isinstance(stored, dict) and isinstance(given, dict):
        parts = [(f"{place}.{key}", stored.get(key), given.get(key)) for key in stored | given]
    elif isinstance(stored, list) and isinstance(given, list) and len(stored) == len(given) > 0:
        parts = [(f"{place}[{i}]", *pair) for i, pair in enumerate(zip(stored, given, strict=True))]
    elif stored == given:
        return None
    else:
        return f"{place} is {_short(stored)} there, and {_short(given)} here"
    return next(filter(None, (_difference(*part) for part in parts)), None)


def _short(value: Any) -> str:
    return textwrap.shorten(json.dumps(value, ensure_ascii=False), 200)
