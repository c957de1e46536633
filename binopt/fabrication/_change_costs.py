"""How much worse a design gets when one of its sites is changed."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np

from binopt.space import Block, Categorical, Design, Levels, Space, SpaceLike, Values, as_space

_REAL_STEP = 0.01  # of the range, for a real number without steps
_BATCH = 256  # changed designs that are held at once; all of them would take sites² memory


class Optimizer(Protocol):
    """The members of `BinaryActiveOptimizer` that are used here."""

    study_: Any
    predict: Callable[..., Any]
    get_result: Callable[[], Any]


def change_costs(
    func: Callable[[Design], Any],
    x: Design,
    space: SpaceLike,
    *,
    key: str | int | None = None,
    direction: str = "minimize",
) -> Values:
    """Return how much worse the value gets when each site alone is changed, by simulating.

    A bit is flipped, and a category is replaced by each of the others. A number is moved one step
    up and one down, or without steps by 1% of its range. Of several changes to a site the least
    harmful counts. Constraints are ignored, as a defect would ignore them.

    Parameters
    ----------
    func : callable
        Returns the value of a design. It is called once for `x`, and once for each change.
    x : Design
        The design, usually a winner.
    space : Space or blocks
        Its space.
    key : str or int, optional
        The entry to change, in a space of several.
    direction : {"minimize", "maximize"}, default="minimize"
        Which values are better.

    Returns
    -------
    ndarray
        In the shape of the entry. A negative cost is an improvement. It is NaN where `func`
        returned None or NaN for every change.

    Examples
    --------
    >>> from binopt.space import Binary
    >>> change_costs(lambda x: x @ [3, -1, 2], [0, 1, 1], Binary(3))
    array([ 3.,  1., -2.])
    """
    if direction not in ("minimize", "maximize"):
        raise ValueError(f'direction must be "minimize" or "maximize", not {direction!r}.')
    sign = 1 if direction == "minimize" else -1

    def loss(design: Design) -> float:
        value = func(design)
        if isinstance(value, Mapping) or np.ndim(value):
            raise ValueError("func must return one number; compute it from the outputs.")
        return np.nan if value is None else sign * float(value)

    return _costs(lambda designs: list(map(loss, designs)), x, as_space(space), key)


def predicted_change_costs(
    optimizer: Optimizer, x: Design | None = None, *, key: str | int | None = None
) -> Values:
    """Return `change_costs` as the optimizer's model predicts them, without any simulation.

    Parameters
    ----------
    optimizer : BinaryActiveOptimizer
        One with a single objective, that has been told results.
    x : Design, optional
        By default the winner.
    key : str or int, optional
        The entry to change, in a space of several.

    Returns
    -------
    ndarray
        In the shape of the entry.
    """
    study = optimizer.study_
    if study.goal.n_objectives > 1:
        raise ValueError(
            f"The cost of a change needs one objective, but there are {study.goal.n_objectives}."
        )
    x = optimizer.get_result().x if x is None else x
    return _costs(lambda designs: study.goal.sign * optimizer.predict(designs), x, study.space, key)


def _costs(
    losses: Callable[[list[Design]], Any], x: Design, space: Space, key: str | int | None
) -> Values:
    keys = list(space.names or range(len(space.blocks)))
    if key not in keys and not (key is None and len(keys) == 1):
        raise ValueError(f"key must name the entry to change, one of {keys}, not {key!r}.")
    position = 0 if key is None else keys.index(key)
    block, entry = space.blocks[position], space.site_slices[position]
    levels = space.levels([x])
    [unchanged] = losses(space.designs(levels))
    if not np.isfinite(unchanged):
        raise ValueError("The design itself has no value, so its changes cannot be compared.")

    alternatives = _alternatives(block, levels[0, entry])
    sites, choices = np.nonzero(alternatives != levels[0, entry, None])
    costs = np.full(block.n_sites, np.nan)
    for start in range(0, len(sites), _BATCH):
        site, choice = sites[start : start + _BATCH], choices[start : start + _BATCH]
        changed = np.repeat(levels, len(site), axis=0)
        changed[np.arange(len(site)), entry.start + site] = alternatives[site, choice]
        np.fmin.at(costs, site, np.subtract(losses(space.designs(changed)), unchanged))
    return costs.reshape(block.shape)


def _alternatives(block: Block, levels: Levels) -> Levels:
    """Return the levels to try, as (sites, choices). They may include a site's own level."""
    if isinstance(block, Categorical):
        return np.tile(np.arange(block.n_allowed), (len(levels), 1))
    if np.isfinite(block.n_levels):
        return (levels[:, None] + [-1, 1]).clip(*block.level_range)
    codes = (block.encode(levels[None]) + np.array([[-_REAL_STEP], [_REAL_STEP]])).clip(0, 1)
    return block.decode(codes).T
