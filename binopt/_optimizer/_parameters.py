"""From an optimizer's parameters to its study and its method.

A parameter that was not passed comes from the stored study, if there is one.
"""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from binopt._strategies import Method, Planner, describe_part, read_part
from binopt._study import Goal, Study, StudyFile, read_related
from binopt.space import Space, as_space

METHOD = list(Method._fields)
SPACE, GOAL = {"space", "constraints"}, {"objective", "direction", "limits"}
STORED = {*METHOD, *SPACE, *GOAL, "related"}  # the parameters that a study's file holds
Parameters = Mapping[str, Any]


class Default(str):
    """A default value, which equals the same text passed by a user but can be told from it."""


def passed(parameters: Parameters, names: Iterable[str]) -> dict[str, Any]:
    """Return those of the named parameters that the user has set."""
    values = {name: parameters[name] for name in names}
    return {n: v for n, v in values.items() if v is not None and not isinstance(v, Default)}


def open_study(parameters: Parameters) -> Study:
    """Return the study in `storage`, which is started if need be, or else a new one in memory."""
    path, given = parameters["storage"], parameters["space"]
    if path is None or (given is not None and StudyFile(path).is_blank):
        if given is None:
            raise NotFittedError("The optimizer has no space: pass one, or call fit(X, y).")
        space = as_space(given, parameters["constraints"])
        goal = Goal(**passed(parameters, GOAL))
        related = _related(parameters, space, goal)
        if path is None:
            study = Study(space, goal)
            study.related = related
            return study
        method, seed = passed(parameters, METHOD), parameters["random_state"]
        seed = int(seed) if isinstance(seed, Integral) else draw_seed(seed)
        # Wrong parameters must not become the study's.
        Planner(Method(**method), space, goal, seed, related)
        Study.create(path, space, goal, seed, described_method(parameters), related)

    study = Study.open(path)
    study.resume(
        _resumed_space(parameters, study.space), study.goal.changed(**passed(parameters, GOAL))
    )
    if parameters["related"] is not None:
        study.related = _related(parameters, study.space, study.goal)
    return study


def _related(parameters: Parameters, space: Space, goal: Goal) -> list[dict[str, Any]]:
    given = parameters["related"]
    return read_related([] if given is None else given, space, goal, parameters["storage"])


def edit_study(study: Study, old: Parameters, new: dict[str, Any], changed: set[str]) -> None:
    """Carry out a change of the parameters `changed`, or raise and change nothing."""
    space = goal = None
    if changed & SPACE:
        space = _changed_space(old, new, changed, study.space)
    elif study.path:
        study.check_space(_resumed_space(new, study.space))
    before = study.goal.changed(**passed(new, GOAL - changed)) if study.path else study.goal
    if study.path:
        study.check_goal(before)
    if changed & GOAL:
        goal = before.changed(**{name: new[name] for name in changed & GOAL})
    kept = {name: part for name, part in study.method.items() if name not in changed}
    related = study.related
    if "related" in changed or (changed & GOAL and new["related"] is not None):
        related = _related(new, space or study.space, goal or study.goal)
    if study.path:  # wrong parameters must not become the study's
        Planner(_method(new, kept), space or study.space, goal or study.goal, 0, related)
    study.edit(space, goal, kept | described_method(new), related)
    if "objective" in changed and passed(new, {"direction"} - changed):
        new["direction"] = study.goal.direction  # which has followed the objectives


def _changed_space(old: Parameters, new: Parameters, changed: set[str], current: Space) -> Space:
    """Return the space after `set_params`. Stored constraints stay unless others are given."""
    if new["space"] is None:
        unruled = Space.from_description(current.describe() | {"constraints": []})
        return as_space(unruled, new["constraints"])
    if "constraints" in changed or new["constraints"] is not None:
        return as_space(new["space"], new["constraints"])
    space = as_space(new["space"])
    own = (
        ()
        if old["space"] is None or old["space"] is new["space"]
        else as_space(old["space"]).constraints
    )
    stored = [each for each in current.constraints if each not in own and not callable(each)]
    return space if space.constraints else as_space(space, stored)


def described_method(parameters: Parameters) -> dict[str, Any]:
    return {name: describe_part(part) for name, part in passed(parameters, METHOD).items()}


def make_planner(parameters: Parameters, study: Study, noisy: bool) -> Planner:
    seed = parameters["random_state"]
    if not isinstance(seed, Integral) and study.seed is not None:
        seed = study.seed
    method = _method(parameters, study.method)
    method = method._replace(noisy=method.noisy or noisy)
    planner = Planner(method, study.space, study.goal, draw_seed(seed), study.related)
    planner.models.restore(study.model_cache)
    return planner


def _method(parameters: Parameters, stored: dict[str, Any]) -> Method:
    own = passed(parameters, METHOD)
    return Method(
        **{name: read_part(part) for name, part in stored.items() if name not in own} | own
    )


def draw_seed(random_state: Any) -> int:
    return int(np.random.default_rng(random_state).integers(2**32))


def _resumed_space(parameters: Parameters, stored: Space) -> Space:
    if parameters["space"] is None:
        return as_space(stored, parameters["constraints"])
    space = as_space(parameters["space"], parameters["constraints"])
    is_same_design = (space.blocks, space.names) == (stored.blocks, stored.names)
    if parameters["constraints"] is None and is_same_design:
        return as_space(space, stored.constraints)
    return space
