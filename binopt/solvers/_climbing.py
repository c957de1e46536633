"""Best-improvement hill climbing on sampled moves, with few calls of the model on many rows."""

from typing import Any, Literal, NamedTuple

import numpy as np

from binopt.solvers._base import Search, Solver
from binopt.solvers._models import Predictor
from binopt.solvers._scale import is_large
from binopt.solvers._slide import slide
from binopt.space import Levels, Rows, Space, Values

# All constants here are from our own tuning.
_SHORTEST_CROSSOVER = 8  # sites
_REDRAWN = 3, 10  # the fewest and the most consecutive sites that a move draws anew
_N_DONORS = 8  # random designs that those sites are taken from


class _Plan(NamedTuple):
    n_climbers: int
    n_steps: int
    n_moves: int
    sites_per_step: int  # that one step corrects, starting from a random row
    shares: tuple[float, float, float]  # of slides, crossovers and redraws; the rest are mutations


_SMALL = _Plan(10, 12, 24, 1, (0.35, 0.08, 0))
# With many sites, few moves improve a design and long ones almost never do. Moves at different
# sites seldom interact, so the improving ones can be combined.
_LARGE = _Plan(3, 6, 128, 12, (0.15, 0.08, 0.3))


class ClimbingSolver(Solver):
    """Let each climber try many moves at once, and take the best.

    A move changes a few sites, slides a segment along an axis, or copies one from another design.
    The model is called seldom and on many rows, which suits a Gaussian process. In a large space,
    of more than 128 sites, moves are shorter, and a climber also tries all its good ones together.

    Parameters
    ----------
    population_size : int or "auto", default="auto"
        The number of climbers: 10, or 3 in a large space. After each step of the second half, the
        worst restarts from the best.
    n_iterations : int or "auto", default="auto"
        The number of steps: 12, or 6 in a large space. With no feasible start it is 32, and one
        more for each site, or in a large space for every 12.
    n_moves : int or "auto", default="auto"
        The moves that each climber tries at each step: 24, or 128 in a large space.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> model = LinearRegression().fit([[0, 0], [0, 1], [1, 0]], [0, -2, 1])
    >>> ClimbingSolver().solve(model, 2, random_state=0)[0]
    array([[0., 1.]])
    """

    def __init__(
        self,
        *,
        population_size: int | Literal["auto"] = "auto",
        n_iterations: int | Literal["auto"] = "auto",
        n_moves: int | Literal["auto"] = "auto",
    ) -> None:
        self.population_size = population_size
        self.n_iterations = n_iterations
        self.n_moves = n_moves

    def check(self, model: Predictor, space: Space) -> None:
        """Refuse bad parameters. Any model is accepted."""
        self._check_counts("population_size", "n_iterations", "n_moves", auto=True)

    def search(self, search: Search) -> None:
        """Climb from the starts, and from random rows if there are more climbers."""
        plan = self._plan(search)
        rows = search.population(plan.n_climbers)
        values = search.score(rows)
        climbers = np.arange(len(rows))
        for step in range(plan.n_steps):
            trials = _moved(search, rows, plan)
            scores = search.score(trials.reshape(-1, rows.shape[1])).reshape(len(rows), -1)
            offers = [(trials[climbers, scores.argmin(axis=1)], scores.min(axis=1))]
            if is_large(search.space):
                merged = _merged(search, rows, values, trials, scores)
                offers.append((merged, search.score(merged)))
            for offered, their_values in offers:
                better = their_values <= values
                rows[better], values[better] = offered[better], their_values[better]
            if 2 * step >= plan.n_steps:
                worst, best = values.argmax(), values.argmin()
                rows[worst], values[worst] = rows[best], values[best]

    def _plan(self, search: Search) -> _Plan:
        """Return the plan for this space, with the parameters that were given."""
        plan = _LARGE if is_large(search.space) else _SMALL
        if not len(search.starts):
            plan = plan._replace(n_steps=32 + search.space.n_sites // plan.sites_per_step)
        given: dict[str, Any] = {
            "n_climbers": self.population_size,
            "n_steps": self.n_iterations,
            "n_moves": self.n_moves,
        }
        return plan._replace(**{name: n for name, n in given.items() if n != "auto"})


def _moved(search: Search, climbers: Rows, plan: _Plan) -> Rows:
    """Return trials as (climbers, moves, columns); a GP is quicker on similar rows in sequence."""
    space, rng = search.space, search.rng
    origins = np.tile(space.decode(climbers), (plan.n_moves, 1))
    ends = (np.cumsum(plan.shares) * len(origins)).astype(int)
    slid, crossed, redrawn, mutated = np.split(origins, ends)
    donors = space.decode(np.vstack([climbers, search.starts]))
    slid = slide(space, slid, rng, short=is_large(space))
    crossed = _crossover(
        crossed, donors, min(_SHORTEST_CROSSOVER, space.n_sites / 4), space.n_sites, rng
    )
    if len(redrawn):
        redrawn = _crossover(redrawn, space.moves.draw_levels(_N_DONORS, rng), *_REDRAWN, rng)
    mutated = space.moves.mutate_levels(mutated, rng, rng.geometric(0.75, len(mutated)))
    trials = space.moves.settle(np.vstack([slid, crossed, redrawn, mutated]), origins, rng)
    return trials.reshape(plan.n_moves, *climbers.shape).swapaxes(0, 1).copy()


def _crossover(
    levels: Levels, donors: Levels, shortest: float, longest: float, rng: np.random.Generator
) -> Levels:
    """Two-point crossover: copy a segment of log-uniform length from a random donor."""
    n, n_sites = levels.shape
    starts = rng.integers(n_sites, size=(n, 1))
    lengths = shortest * (longest / shortest) ** rng.random(starts.shape)
    places = np.arange(n_sites) - starts
    segments = np.where(places < 0, places + n_sites, places) < lengths
    return np.where(segments, donors[rng.integers(len(donors), size=n)], levels)


def _merged(search: Search, climbers: Rows, values: Values, trials: Rows, scores: Values) -> Rows:
    """Apply all improving moves of each climber, best first, skipping those that overlap."""
    space = search.space
    merged = space.decode(climbers)
    for levels, value, own_trials, own_scores in zip(merged, values, trials, scores, strict=True):
        start = levels.copy()
        for trial in space.decode(own_trials[np.argsort(own_scores)[: (own_scores < value).sum()]]):
            sites = trial != start
            if (levels[sites] == start[sites]).all():
                levels[sites] = trial[sites]
    return space.repair(space.encode(merged), search.rng, climbers)
