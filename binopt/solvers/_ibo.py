"""Inverse binary optimisation: freeze the model, and descend on its input bits."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from binopt.solvers._base import Search, Solver
from binopt.solvers._models import Differentiable, Predictor
from binopt.space import Rows, Seed, Space, SpaceLike, Values

BETA_1, BETA_2 = 0.9, 0.999  # Adam's default decay rates (Kingma and Ba 2015)
# The other constants are from our own tuning.
STEP, MOMENTUM, NOISE = 0.3, 0.6, 0.25  # of the annealed update; a bit ranges from 0 to 1
POLISH_ROUNDS, POLISH_FLIPS = 3, 32
NUMBER_SCALES = 0.5, 0.02  # the first and last step of an integer or real, relative to a bit's
POLISH_STEPS = np.geomspace(0.1, 0.001, 6)  # of all numbers at once, as shares of their range


class IBOTrace(NamedTuple):
    """Every iterate of every start. Index 0 is the start itself.

    Attributes
    ----------
    soft_rows, rows : ndarray of shape (n_iterations + 1, population_size, n_columns)
        The real-valued iterates z, and the designs x that they round to.
    soft_values, values : ndarray of shape (n_iterations + 1, population_size)
        The model's value at each.
    """

    soft_rows: NDArray[np.float64]
    rows: NDArray[np.float64]
    soft_values: NDArray[np.float64]
    values: NDArray[np.float64]


class IBOSolver(Solver):
    """Follow the gradient of a model with ``predict_gradient``, from many starts at once.

    Every design met on the way is a candidate. Reals move without rounding, in steps that shrink
    along the way, and a design that breaks a constraint is repaired at its least certain sites.

    Parameters
    ----------
    population_size : int or "auto", default="auto"
        The number of starts. "auto" is 32 if `solve` is given starts, as it is by an optimizer.
        From random ones alone it takes more to find a narrow minimum: 1,024 up to 32 bits, and
        fewer above for about the same cost. With the published rounding it is 96.
    n_iterations : int or "auto", default="auto"
        Gradient steps from each. "auto" is 12, or with the published rounding one for every
        8 bits, from 2 to 12: in the published loop longer descents keep ending on known designs,
        each of which costs a random evaluation.
    learning_rate : float, default=1.0
        Scales each step. With the published rounding, 0.5 or less soon stops flipping bits.
    rounding : {"annealed", "paper"}, default="annealed"
        "paper" is the published update: an Adam step from the rounded design, with the gradient
        taken at the soft one. "annealed" keeps the soft design from step to step, so that small
        gradients add up, and adds decaying noise; it ends by trying single flips of the best
        designs, since a gradient says only roughly what a whole flip does.

    Examples
    --------
    >>> from binopt.surrogates import FactorizationMachineRegressor
    >>> X = np.random.default_rng(0).integers(2, size=(60, 4))
    >>> model = FactorizationMachineRegressor(random_state=0).fit(X, X @ [1, -2, 3, -4])
    >>> IBOSolver(rounding="paper").solve(model, 4, random_state=0)[0]
    array([[0., 1., 0., 1.]])
    """

    def __init__(
        self,
        *,
        population_size: int | Literal["auto"] = "auto",
        n_iterations: int | Literal["auto"] = "auto",
        learning_rate: float = 1.0,
        rounding: Literal["annealed", "paper"] = "annealed",
    ) -> None:
        self.population_size = population_size
        self.n_iterations = n_iterations
        self.learning_rate = learning_rate
        self.rounding = rounding

    def check(self, model: Predictor, space: Space) -> None:
        """Refuse a model without gradients, and bad parameters."""
        self._check_counts("population_size", "n_iterations", auto=True)
        self._check_reals("learning_rate")
        if self.rounding not in ("annealed", "paper"):
            raise ValueError(f'rounding is "annealed" or "paper", not {self.rounding!r}.')
        if not isinstance(model, Differentiable):
            raise ValueError(
                'IBO needs a model with predict_gradient, such as "cnn", "mlp" or "fm". The '
                'solver "climbing" takes any model, as do "genetic", "annealing" and others.'
            )

    def search(self, search: Search) -> None:
        """Descend from all starts together, and score the designs met."""
        candidates = _Candidates(search)
        candidates.add(np.vstack([rows for _, rows in self._iterates(search)]))
        for _ in range(POLISH_ROUNDS if self.rounding == "annealed" else 0):
            if len(rows := candidates.take_best(max(16, self._n_starts(search) // 2))):
                candidates.add(_promising_moves(search, rows))

    def trace(
        self,
        model: Differentiable,
        space: SpaceLike,
        *,
        starts: ArrayLike | None = None,
        random_state: Seed = None,
    ) -> IBOTrace:
        """Return the descent that `solve` makes with the same arguments."""
        search = self._prepare(model, space, 1, None, starts, random_state)
        soft_rows, rows = map(np.array, zip(*self._iterates(search), strict=True))
        values = (np.array([search.predict(step) for step in path]) for path in (soft_rows, rows))
        return IBOTrace(soft_rows, rows, *values)

    def _n_starts(self, search: Search) -> int:
        if self.population_size != "auto":
            return self.population_size
        if self.rounding == "paper":
            return 96
        return 32 if len(search.starts) else min(max(32, 2**15 // search.space.n_columns), 1024)

    def _n_steps(self, space: Space) -> int:
        if self.n_iterations != "auto":
            return self.n_iterations
        return 12 if self.rounding == "annealed" else min(max(2, space.n_columns // 8), 12)

    def _iterates(self, search: Search) -> Iterator[tuple[Rows, Rows]]:
        """Yield the soft designs z and the rounded ones x, at the start and after each step."""
        x = z = search.population(self._n_starts(search))
        yield z, x
        mean, mean_square = np.zeros_like(z), np.zeros_like(z)
        n_steps = self._n_steps(search.space)
        number_scales = np.geomspace(*NUMBER_SCALES, n_steps)
        for step in range(1, n_steps + 1):
            # The paper descends on ŷ²/2, which points the same way as ŷ only while ŷ > 0.
            gradient = _gradient(search, z)
            scale = np.where(search.space.is_bit, 1.0, number_scales[step - 1])
            if self.rounding == "paper":
                mean = BETA_1 * mean + (1 - BETA_1) * gradient
                mean_square = BETA_2 * mean_square + (1 - BETA_2) * gradient**2
                adam = _over_root(mean / (1 - BETA_1**step), mean_square / (1 - BETA_2**step))
                z = x - scale * self.learning_rate * adam
            else:
                # One scale for a whole design, unlike Adam, lets the steepest bits move first.
                mean = MOMENTUM * mean + gradient
                descent = STEP * _over_root(mean, np.mean(mean**2, axis=1, keepdims=True))
                noise = NOISE * (1 - step / n_steps) * search.rng.standard_normal(z.shape)
                z = z - scale * self.learning_rate * descent + scale * noise
            z = search.space.moves.average_tied(z).clip(0, 1)
            x = search.space.repair(z, search.rng, x)
            yield z, x


class _Candidates:
    """A queue of scored designs, best first. A design enters it only once."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._seen: set[bytes] = set()
        self._rows: Rows = np.empty((0, search.space.n_columns))
        self._values: Values = np.empty(0)

    def add(self, rows: Rows) -> None:
        keys = self._search.space.keys(rows)
        new = {key: index for index, key in enumerate(keys) if key not in self._seen}
        self._seen.update(new)
        if new:
            rows = rows[list(new.values())]
            self._rows = np.vstack([self._rows, rows])
            self._values = np.append(self._values, self._search.score(rows))

    def take_best(self, n: int) -> Rows:
        order = np.argsort(self._values, kind="stable")
        best = self._rows[order[:n]]
        self._rows, self._values = self._rows[order[n:]], self._values[order[n:]]
        return best


def _promising_moves(search: Search, rows: Rows) -> Rows:
    """Return copies of each row with one bit flipped, or its numbers moved, down the gradient."""
    is_bit = search.space.is_bit
    gradient = _gradient(search, rows)
    changes = np.where(is_bit, gradient * (1 - 2 * rows), np.inf)
    bits = np.argsort(changes, axis=1)[:, : min(POLISH_FLIPS, is_bit.sum())]
    parents = np.repeat(rows, bits.shape[1], axis=0)
    moved, places = parents.copy(), (np.arange(len(parents)), bits.ravel())
    moved[places] = 1 - moved[places]
    if is_bit.all():
        return search.space.repair(moved, search.rng, parents)

    is_blocked = is_bit | (rows == (gradient < 0))  # a number at the bound that it is pushed to
    downhill = np.where(is_blocked, 0, -gradient)
    downhill = _over_root(downhill, np.max(downhill**2, axis=1, keepdims=True))
    moved = np.vstack([moved, *(rows + size * downhill for size in POLISH_STEPS)])
    parents = np.vstack([parents, *[rows] * len(POLISH_STEPS)])
    # The steps above are too short for a coarse integer.
    mutated = search.space.mutate(np.repeat(rows, len(POLISH_STEPS), axis=0), search.rng)
    return np.vstack([search.space.repair(moved, search.rng, parents), mutated])


def _gradient(search: Search, rows: Rows) -> Rows:
    gradient = cast(Differentiable, search.model).predict_gradient(rows)
    return search.space.moves.average_tied(gradient)


def _over_root(values: Rows, squares: Rows) -> Rows:
    """Divide by a root with no fixed epsilon, which would stall an objective in small units."""
    return np.divide(values, np.sqrt(squares), out=np.zeros_like(values), where=squares > 0)
