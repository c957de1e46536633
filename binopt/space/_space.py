"""The set of allowed designs, and how new ones are found in it."""

from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from typing import Any, Self

import numpy as np

from binopt.constraints import Constraint
from binopt.space._description import describe, name_of, read_description
from binopt.space._layout import joined
from binopt.space._moves import Moves
from binopt.space._rules import checked_constraints
from binopt.space._types import Design, Rows, Seed, SpaceLike

MAX_TRIES = 20_000  # designs drawn in a row in vain, after which a search for new ones gives up
MAX_LISTED = 2**17  # designs listed to find the last ones of a space
_MAX_LISTING_WORK = 2e8
_SAMPLE_ROUNDS, _LEAST_DRAW = 8, 32


class NoFeasibleDesign(RuntimeError):
    """Raised when a bounded search finds no new design that keeps the constraints."""


class Space(Moves):
    """The designs that may be proposed, as solvers receive them.

    Solvers get new rows only from the methods of this class, so they need to know nothing of
    categories, unused codes or constraints. Where no feasible result is found, a move (`mutate`,
    `step`, `mix`, and `repair` with parents) returns the row that it started from, and the other
    methods return fewer rows.

    Parameters
    ----------
    blocks : int, Binary, Categorical, Integer, Real, or a list or dict of those
        What a design is. A number stands for that many bits.
    constraints : list of Count, Linear or callable, default=()
        What every proposed design must keep. A callable takes a design and returns a bool.
    canonical : callable, optional
        Maps all designs that are equivalent, such as the shifts of a grating, to the same one.

    Attributes
    ----------
    blocks : tuple
        The blocks in the order of a row.
    form : {None, list, dict}
        How they were given.
    names : tuple
        The key or index of each.
    slices, site_slices : tuple of slice
        The columns, and the sites, of each.
    n_sites, n_columns : int
        The number of values in a design, and of numbers in a row.
    is_large : bool
        Whether there are more than 128 sites, among which searches take shorter steps.
    oversize : float
        The number of sites divided by 128, and at least 1.
    size : int or float
        The number of designs, feasible or not; infinite if there is a `Real`.
    is_bit : ndarray of shape (n_columns,)
        Whether a column is a bit, and not the code of a number.
    sums : Sums or None
        The `Count` and `Linear` constraints, as tables.
    is_free_bits : bool
        Whether every string of `n_columns` bits is an allowed row.
    is_free_sites : bool
        Whether all sites have the same codes, and each may hold any whatever the others hold.
    n_neighbors : int
        The number of moves that `step` knows.

    Examples
    --------
    >>> from binopt.space import Categorical
    >>> space = Space(Categorical(["a", "b", "c"], shape=2))
    >>> space.size, space.n_columns
    (9, 4)
    >>> len(space.neighbors(space.transform([["a", "c"]])[0]))
    4
    """

    def describe(self) -> dict[str, Any]:
        """Return the space as JSON data. Of a function, only the name is kept."""
        return describe(self)

    @classmethod
    def from_description(cls, data: Mapping[str, Any], *, ignore_functions: bool = False) -> Self:
        """Return the space that `data` describes, or raise ValueError naming what is wrong.

        A description that names a function is refused, unless `ignore_functions` is set.

        Examples
        --------
        >>> block = {"name": "n", "type": "integer", "low": 1, "high": 9}
        >>> Space.from_description({"blocks": [block]})
        Space({'n': Integer(1, 9)})
        """
        blocks, constraints = read_description(data, ignore_functions)
        return cls(blocks, constraints=constraints)

    def rvs(self, n_samples: int = 1, random_state: Seed = None) -> list[Design]:
        """Return a list of `n_samples` random feasible designs, which may repeat."""
        rng = np.random.default_rng(random_state)
        rows = self.sample(n_samples, rng)
        rows = self.top_up(rows, n_samples, set(), rng, rows[:0])
        return self.inverse_transform(np.resize(rows, (n_samples, self.n_columns)))

    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        """Return `n` random feasible rows, which may repeat; fewer if they are hard to find."""
        rows = self._draw(n, rng)
        for _ in range(_SAMPLE_ROUNDS - 1):
            if len(rows) >= n:
                break
            rows = np.vstack([rows, self._draw(max(n, _LEAST_DRAW), rng)])
        return rows[:n]

    def sample_new(self, n: int, taken: Set[bytes], rng: np.random.Generator) -> Rows:
        """Return `n` random feasible rows whose class keys differ and are not `taken`."""
        nothing = np.empty((0, self.n_columns))
        return self.top_up(nothing, n, taken, rng, nothing)

    def top_up(
        self, rows: Rows, n: int, taken: Set[bytes], rng: np.random.Generator, starts: Rows
    ) -> Rows:
        """Return `rows`, and after them as many new ones, as from `sample_new`, as make `n`.

        Fewer come back if no more are left or found, and none only if none is left. Where random
        designs are not feasible, it searches around `rows` and `starts`.

        Raises
        ------
        NoFeasibleDesign
            If it has no row to return, and cannot show that all feasible designs are taken.
        """
        if len(rows) >= n:
            return rows
        taken = {*taken, *self.class_keys(rows)}
        for candidates, are_all in self._offers(n - len(rows), taken, rng, [rows, starts]):
            new = candidates[self.first_new(candidates, n - len(rows), taken)]
            rows = np.vstack([rows, new])
            taken.update(self.class_keys(new))
            if len(rows) == n or (are_all and len(candidates)):
                return rows
        if len(rows):
            return rows
        raise NoFeasibleDesign(self._why_none_is_found())

    def _why_none_is_found(self) -> str:
        message = "A bounded search found no new feasible design"
        if self.constraints:
            names = [name_of(each) if callable(each) else repr(each) for each in self.constraints]
            message += (
                f" under the constraints [{', '.join(names)}]. Loosen them, state them with Count "
                "or Linear, or tell a feasible design to start from"
            )
        if self.canonical:
            message += (
                f". Under canonical={name_of(self.canonical)}, every design may be equivalent to "
                "one that is known or pending"
            )
        return message + "."

    def _draw(self, n: int, rng: np.random.Generator) -> Rows:
        """Return those of `n` random rows that could be made feasible."""
        levels = joined([block.draw((n, block.n_sites), rng) for block in self.blocks])
        return self._settle(levels, None, rng)

    def _offers(
        self,
        n: int,
        taken: set[bytes],
        rng: np.random.Generator,
        starts: list[Rows],
    ) -> Iterator[tuple[Rows, bool]]:
        """Yield feasible rows from ever more costly sources, and whether they are all there are.

        It goes on as long as the caller finds rows among them to add to `taken`.
        """
        n_taken = len(taken)
        # Drawing at random gets slow as a space fills up, but then it is small enough to list.
        if self.size > 2 * (n_taken + n):
            yield self.sample(n, rng), False
            yield self.sample(2 * n + _LEAST_DRAW, rng), False
        if self.n_candidates <= max(MAX_LISTED, 2 * (n_taken + n)):
            with suppress(OverflowError):
                yield (
                    rng.permutation(np.vstack([starts[0][:0], *self.chunks(_MAX_LISTING_WORK)])),
                    True,
                )
                return
        known = np.vstack([*starts, self._settle(self._example, None, rng)])
        known = known[self.feasible(known)]
        size, n_in_vain = max(n, 8 * _LEAST_DRAW), 0
        while n_in_vain < MAX_TRIES:
            before, rows = len(taken), self._draw(size, rng)
            if len(known):
                parents = known[rng.integers(len(known), size=size)]
                moved = self.mutate(parents, rng, rng.geometric(0.5, size))
                rows = np.vstack([rows, moved[(moved != parents).any(axis=1)], known])
            distinct = {key: index for index, key in enumerate(self.keys(rows))}
            known = rng.permutation(rows[list(distinct.values())])[: max(4 * size, n_taken)]
            yield rows, False
            n_in_vain = 0 if len(taken) > before else n_in_vain + size

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # it never changes, and a copy of a user's callable would not equal it

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Space):
            return NotImplemented
        parts = "blocks", "names", "constraints", "canonical"
        return all(getattr(self, part) == getattr(other, part) for part in parts)

    def __hash__(self) -> int:
        return hash(self.blocks)

    def __repr__(self) -> str:
        constraints = f", constraints={list(self.constraints)}" if self.constraints else ""
        canonical = f", canonical={name_of(self.canonical)}" if self.canonical else ""
        return f"Space({self._arranged!r}{constraints}{canonical})"


def as_space(space: SpaceLike, constraints: Iterable[Constraint] | Constraint = ()) -> Space:
    """Return whatever may be passed as a ``space`` parameter as a `Space`, with `constraints`."""
    added = checked_constraints(constraints)
    return space if isinstance(space, Space) and not added else Space(space, constraints=added)
