"""A space: the coding of designs, their constraints and the moves between them, in one object."""

import functools
import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, Self, TypeAlias, TypeVar

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from binopt.constraints import Constraint, ConstraintLike, ConstraintSet, Repair, name_of
from binopt.space._blocks import Block
from binopt.space._candidate_tables import pack, read_candidates, repack
from binopt.space._candidates import CandidateMoves, Candidates
from binopt.space._description import describe, describe_blocks, read_blocks, read_description
from binopt.space._equivalence import Equivalence
from binopt.space._layout import Layout
from binopt.space._moves import Moves
from binopt.space._types import Design, Rows, Seed

MAX_TRIES = 20_000  # consecutive draws without a new design, after which a search gives up
MAX_LISTED = 2**17  # designs listed to find the last ones of a space
CHUNK_SIZE = 8192  # rows listed at a time
_MAX_LISTING_WORK = 2e8
_SAMPLE_ROUNDS, _LEAST_DRAW = 8, 32

SpaceLike: TypeAlias = "int | Block | list[Any] | dict[str, Any] | Space"
P = ParamSpec("P")
R = TypeVar("R")


class NoFeasibleDesign(RuntimeError):
    """Raised when a bounded search finds no new design that keeps the constraints."""


def _from(part: str, method: Callable[Concatenate[Any, P], R]) -> Callable[Concatenate[Any, P], R]:
    """Return a method that calls `method` of the attribute `part`."""

    @functools.wraps(method)
    def forward(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return method(getattr(self, part), *args, **kwargs)

    return forward


class Space:
    """The designs that may be proposed, as solvers receive them.

    Solvers get new rows only from the methods of this class, so they need to know nothing of
    categories, unused codes or constraints. Where no feasible result is found, a move (`mutate`,
    `step`, `mix`, and `repair` with parents) returns the row that it started from, and the other
    methods return fewer rows.

    Parameters
    ----------
    blocks : int, Binary, Categorical, Integer, Real, or a list or dict of those
        What a design is. A number stands for that many bits.
    constraints : list of Constraint or callable, default=()
        What every proposed design must keep. A callable takes a design and returns a bool.
    canonical : callable, optional
        Maps all designs that are equivalent, such as the shifts of a grating, to the same one.
    repair : callable, optional
        Maps any design to an allowed one, and leaves an allowed one as it is.
    candidates : DataFrame, list or ndarray, optional
        The only designs that may be proposed, up to two million: a column for each site, or a
        sequence of designs. Those that break a constraint are left out.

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
    size : int or float
        The number of designs, feasible or not; infinite if there is a `Real` without a step. With
        `candidates`, the number of those; under `Mirror` or `Rotation`, of the symmetric ones.
    candidates : object or None
        The allowed candidates: their ``len``, and ``rows(indices)``.
    fidelity : str or None
        The key of the `Fidelity` block.
    free_sites, source_sites : ndarray
        One site of each set that the symmetries tie together; and for every site, that of its set.
    move_size : int
        About how many sites the smallest move changes.
    is_bit : ndarray of shape (n_columns,)
        Whether a column is a bit, and not the code of a number.
    sums : Sums or None
        The `Count` and `Linear` constraints, as tables.
    is_constrained : bool
        Whether any design that a row can code may not be proposed.
    has_only_sums : bool
        Whether `sums` is the only such restriction.
    is_free_bits : bool
        Whether every string of `n_columns` bits is an allowed row.
    is_free_sites : bool
        Whether all sites have the same codes, and each may hold any whatever the others hold.
    layout, rules, moves : object
        The parts: the coding of designs, the `ConstraintSet`, and the draws and moves.

    Examples
    --------
    >>> from binopt.space import Categorical
    >>> space = Space(Categorical(["a", "b", "c"], shape=2))
    >>> space.size, space.n_columns
    (9, 4)
    >>> len(space.neighbors(space.transform([["a", "c"]])[0]))
    4
    """

    transform = _from("layout", Layout.transform)
    inverse_transform = _from("layout", Layout.inverse_transform)
    check_rows = _from("layout", Layout.check_rows)
    flatten = _from("layout", Layout.flatten)
    unflatten = _from("layout", Layout.unflatten)
    rows_of = _from("layout", Layout.rows_of)
    values_of = _from("layout", Layout.values_of)
    levels = _from("layout", Layout.levels)
    designs = _from("layout", Layout.designs)
    encode = _from("layout", Layout.encode)
    decode = _from("layout", Layout.decode)
    keys = _from("layout", Layout.keys)
    distances = _from("layout", Layout.distances)
    per_site = _from("layout", Layout.per_site)

    repair = _from("moves", Moves.repair)
    mutate = _from("moves", Moves.mutate)
    step = _from("moves", Moves.step)
    neighbors = _from("moves", Moves.neighbors)
    mix = _from("moves", Moves.mix)

    canonical_rows = _from("_equivalence", Equivalence.canonical_rows)
    class_keys = _from("_equivalence", Equivalence.class_keys)
    first_new = _from("_equivalence", Equivalence.first_new)

    def __init__(
        self,
        blocks: SpaceLike,
        *,
        constraints: Iterable[ConstraintLike] | ConstraintLike = (),
        canonical: Callable[[Design], Design] | None = None,
        repair: Callable[[Design], Design] | None = None,
        candidates: Any = None,
    ) -> None:
        given = _checked_constraints(constraints)
        self._given: Layout  # before `including` and `fixing`
        self._listed: Candidates | None = None  # all that were given, feasible or not
        if isinstance(blocks, Space):
            given = (*blocks.constraints, *(c for c in given if c not in blocks.constraints))
            canonical, repair = canonical or blocks.canonical, repair or blocks.repair_function
            self._given, layout, self._listed = blocks._given, blocks.layout, blocks._listed
        else:
            self._given = layout = Layout(blocks)
        if candidates is not None:
            self._listed = read_candidates(candidates, self._given)
        for name, function in ("canonical", canonical), ("repair", repair):
            if function is not None and not callable(function):
                raise TypeError(f"{name} must be a function of a design, not {function!r}.")
        self.constraints: tuple[ConstraintLike, ...] = given
        self.canonical: Callable[[Design], Design] | None = canonical
        self.repair_function: Callable[[Design], Design] | None = repair
        self._assemble(layout, None)
        if self._listed is not None:
            allowed = self._listed.within(layout, self.rules.holds if self.is_constrained else None)
            if not len(allowed):
                raise ValueError(f"None of the candidates keeps {self.rules.constraints}.")
            self._assemble(layout, allowed)

    def _assemble(self, layout: Layout, candidates: Candidates | None) -> None:
        """Build the parts that depend on the layout, and copy their main facts."""
        repairs = [Repair(self.repair_function)] if self.repair_function else []
        self.layout = layout
        self.rules = ConstraintSet([*self.constraints, *repairs], layout)
        self.candidates = candidates
        self.moves = Moves(layout, self.rules) if candidates is None else CandidateMoves(candidates)
        self._equivalence = Equivalence(layout, self.canonical, candidates)

        self.blocks, self.form, self.names = layout.blocks, layout.form, layout.names
        self.slices, self.site_slices = layout.slices, layout.site_slices
        self.n_sites, self.n_columns = layout.n_sites, layout.n_columns
        self.size, self.is_bit, self.sums = layout.size, layout.is_bit, self.rules.sums
        self.free_sites, self.source_sites = self.rules.orbits.free, self.rules.orbits.sources
        self.move_size = self.rules.move_size
        if len(self.free_sites) < self.n_sites:
            self.size = layout.size_over(self.moves.is_movable)
        self.is_constrained, self.is_free_bits = self.moves.is_constrained, self.moves.is_free_bits
        self.has_only_sums = self.rules.has_only_sums and not layout.is_restricted
        self.fidelity = layout.fidelity
        if candidates is not None:
            self.size, self.sums, self.has_only_sums = len(candidates), None, False
        is_uniform = self.is_bit.all() and len({block.n_levels for block in self.blocks}) == 1
        self.is_free_sites = bool(is_uniform) and not self.is_constrained

    def including(self, site_values: Iterable[Sequence[Any]]) -> Self:
        """Return a space with the same allowed designs, whose rows also code the given ones.

        This lets a study keep designs with numbers past the bounds, or unlisted categories. They
        are infeasible. The new space equals this one, but its rows may have more columns. If all
        the designs can be coded already, this space itself is returned.

        Examples
        --------
        >>> from binopt.space import Real
        >>> space = Space({"temp": Real(20, 80)}).including([[95]])
        >>> space.broken_rules(space.rows_of([[95], [50]]))
        ['temp is 95.0, but the allowed values are the numbers from 20.0 to 80.0', None]
        """
        if (layout := self.layout.including(site_values)) is self.layout:
            return self
        return self._with(layout, self.candidates and self.candidates.within(layout, None))

    def fixing(self, fixed: Mapping[Any, Any]) -> Self:
        """Return a space with the same rows, in which some entries or sites are held.

        Parameters
        ----------
        fixed : dict
            The value of each, by the key of an entry or by the name of a site. A number may lie
            between two steps.

        Examples
        --------
        >>> Space({"on": 2}).fixing({"on_0": 1}).size
        2
        """
        if not isinstance(fixed, Mapping):
            raise TypeError(f"fixed must be a dict of names and values, not {fixed!r}.")
        if not fixed:
            return self
        layout = self.layout.fixing(fixed)
        candidates = self.candidates and self.candidates.within(layout, layout.allows)
        if candidates is not None and not len(candidates):
            raise ValueError(f"No allowed candidate has {dict(fixed)}.")
        try:
            return self._with(layout, candidates)
        except ValueError as error:
            raise ValueError(f"With {dict(fixed)} fixed: {error}") from None

    def _with(self, layout: Layout, candidates: Candidates | None) -> Self:
        space = object.__new__(type(self))
        parts = "constraints", "canonical", "repair_function", "_given", "_listed"
        vars(space).update({part: getattr(self, part) for part in parts})
        space._assemble(layout, candidates)
        return space

    @property
    def given_blocks(self) -> Any:
        """The blocks as they were given: one block, a list or a dict."""
        return self._given.arranged

    @property
    def block(self) -> Any:
        """The block of a space that is no list or dict."""
        if self.form is not None:
            raise AttributeError(f"This space is a {self.form.__name__}; see its `blocks`.")
        return self.blocks[0]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a design, in a space of one block."""
        return self.block.shape

    @property
    def categories(self) -> tuple[Any, ...]:
        """The categories, in a space of one block that has them."""
        return self.block.categories

    @property
    def site_names(self) -> list[str]:
        """The name of each site as a column of a table: ``x0``, ``x0_0``, ``key`` or ``key_0``."""
        return list(self.layout.site_names)

    @property
    def n_neighbors(self) -> int:
        """The number of moves that `step` knows."""
        return self.moves.n_neighbors

    @functools.cached_property
    def n_candidates(self) -> float:
        """A bound on the number of feasible designs; exact under a few counts and sums."""
        if self.candidates is not None:
            return self.size
        return min(self.size, self.rules.n_designs()) if self.size < math.inf else self.size

    def feasible(self, rows: Rows) -> NDArray[np.bool_]:
        """Return whether each row may be proposed."""
        if not self.is_constrained:
            return np.ones(len(rows), dtype=bool)
        rows = np.asarray(rows, dtype=float).reshape(-1, self.n_columns)
        holds = self.rules.holds if self.candidates is None else self.candidates.contains
        return holds(self.decode(rows))

    def broken_rules(self, rows: Rows) -> list[str | None]:
        """Return for each told row the first rule that it breaks, or None.

        Unlike `feasible`, this judges a design to its own digits: 0.333 three times sums to 1.

        Examples
        --------
        >>> from binopt.constraints import Linear
        >>> from binopt.space import Real
        >>> space = Space(Real(0, 1, shape=3), constraints=[Linear(1, low=1, high=1)])
        >>> space.broken_rules(space.transform([[0.333, 0.333, 0.333], [0.3, 0.3, 0.3]]))
        [None, 'Linear(1.0, low=1, high=1)']
        """
        levels = self.decode(np.asarray(rows, dtype=float).reshape(-1, self.n_columns))
        broken: list[str | None] = [None] * len(levels)
        outside = self.layout.outside(levels)
        for index in np.flatnonzero(outside.any(axis=1)):
            site = int(outside[index].argmax())
            block = next(b for _, b, own in self.layout.entries if site < own.stop)
            name, value = self.layout.site_names[site], block.values(levels[[index], site]).item()
            broken[index] = (
                f"{name} is {value!r}, but the allowed values are {block.allowed_values}"
            )
        left = np.flatnonzero(~outside.any(axis=1))
        for rule in self.rules.constraints:
            if len(left):
                kept, name = rule.tolerates(levels[left], self.layout), repr(rule)
                for index in left[~kept]:
                    broken[index] = name
                left = left[kept]
        if self.candidates is not None:
            for index in left[~self.candidates.tolerates(levels[left])]:
                broken[index] = "it is not among the candidates"
        return broken

    def describe(self) -> dict[str, Any]:
        """Return the space as JSON data. Of a function, only the name is kept."""
        functions = {"canonical": self.canonical, "repair": self.repair_function}
        data = describe(self._given, self.constraints, **functions)
        return data if self._listed is None else data | {"candidates": self._packed}

    @functools.cached_property
    def _packed(self) -> dict[str, Any]:
        assert self._listed is not None
        return pack(self._listed)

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
        return cls(blocks, constraints=constraints, candidates=data.get("candidates"))

    @staticmethod
    def normalize_description(data: Mapping[str, Any]) -> dict[str, Any]:
        """Return a stored description as `describe` would write it here and now."""
        blocks = describe_blocks(Layout(read_blocks(data["blocks"])))
        candidates = {"candidates": repack(data["candidates"])} if "candidates" in data else {}
        return {**data, "blocks": blocks, **candidates}

    def rows_at(self, numbers: NDArray[np.int64]) -> Rows:
        """Return the rows that have these numbers in lexicographic order, feasible or not."""
        if self.candidates is not None:
            return self.candidates.rows(numbers)
        if self.size == math.inf:
            raise ValueError(f"The designs of {self!r} cannot be listed, since it has reals.")
        if len(self.free_sites) < self.n_sites:
            levels = self.layout.levels_at(numbers, self.moves.is_movable)
            return self.encode(self.rules.orbits.expand(levels))
        return self.layout.rows_at(numbers)

    def enumerate(self, start: int, stop: int) -> Rows:
        """Return the feasible ones of the rows numbered `start` to `stop` - 1, of `size`."""
        rows = self.rows_at(np.arange(start, min(stop, self.size)))
        return rows[self.feasible(rows)] if self.is_constrained else rows

    def chunks(self, max_work: float = math.inf) -> Iterator[Rows]:
        """Yield all feasible rows in lexicographic order, skipping what the sums rule out."""
        if self.sums is None or self.size == math.inf:
            for start in range(0, min(self.size, 2**63 - 1), CHUNK_SIZE):
                yield self.enumerate(start, start + CHUNK_SIZE)
        else:
            yield from map(self.encode, self.rules.listed(max_work))

    def rvs(self, n_samples: int = 1, random_state: Seed = None) -> list[Design]:
        """Return a list of `n_samples` random feasible designs, which may repeat."""
        rng = np.random.default_rng(random_state)
        rows = self.sample(n_samples, rng)
        rows = self.top_up(rows, n_samples, set(), rng, rows[:0])
        return self.inverse_transform(np.resize(rows, (n_samples, self.n_columns)))

    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        """Return `n` random feasible rows, which may repeat; fewer if they are hard to find."""
        rows = self.moves.draw(n, rng)
        for _ in range(_SAMPLE_ROUNDS - 1):
            if len(rows) >= n:
                break
            rows = np.vstack([rows, self.moves.draw(max(n, _LEAST_DRAW), rng)])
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
        for candidates, are_all in self._sources(n - len(rows), taken, rng, [rows, starts]):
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
        if self.rules.constraints:
            message += (
                f" under the constraints {self.rules.constraints}. Loosen them, state them with "
                "Count or Linear, or tell a feasible design to start from"
            )
        if self.canonical:
            message += (
                f". Under canonical={name_of(self.canonical)}, every design may be equivalent to "
                "one that is known or pending"
            )
        return message + "."

    def _sources(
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
        known = np.vstack([*starts, self.moves.settle(self.rules.example, None, rng)])
        known = known[self.feasible(known)]
        size, n_failed = max(n, 8 * _LEAST_DRAW), 0
        while n_failed < MAX_TRIES:
            before, rows = len(taken), self.moves.draw(size, rng)
            if len(known):
                parents = known[rng.integers(len(known), size=size)]
                moved = self.mutate(parents, rng, rng.geometric(0.5, size))
                rows = np.vstack([rows, moved[(moved != parents).any(axis=1)], known])
            distinct = {key: index for index, key in enumerate(self.keys(rows))}
            known = rng.permutation(rows[list(distinct.values())])[: max(4 * size, n_taken)]
            yield rows, False
            n_failed = 0 if len(taken) > before else n_failed + size

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # it never changes, and a copy of a user's callable would not equal it

    def __reduce__(self) -> tuple[Any, ...]:
        # Unlike pickle, cloudpickle takes lambdas and local functions.
        return _load, (type(self), cloudpickle.dumps(vars(self)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Space):
            return NotImplemented
        parts = "names", "given_blocks", "constraints", "canonical", "repair_function", "_listed"
        return all(getattr(self, part) == getattr(other, part) for part in parts) and all(
            np.array_equal(getattr(self.layout, end), getattr(other.layout, end))
            for end in ("least", "most")  # they differ after `fixing`
        )

    def __hash__(self) -> int:
        return hash(self._given.blocks)

    def __repr__(self) -> str:
        parts = [repr(self.given_blocks)]
        parts += [f"constraints={list(self.constraints)}"] if self.constraints else []
        parts += [f"canonical={name_of(self.canonical)}"] if self.canonical else []
        parts += [f"repair={name_of(self.repair_function)}"] if self.repair_function else []
        parts += [f"candidates={self._listed!r}"] if self._listed else []
        return f"Space({', '.join(parts)})"


def as_space(
    space: SpaceLike, constraints: Iterable[ConstraintLike] | ConstraintLike = ()
) -> Space:
    """Return whatever may be passed as a ``space`` parameter as a `Space`, with `constraints`."""
    added = _checked_constraints(constraints)
    return space if isinstance(space, Space) and not added else Space(space, constraints=added)


def _checked_constraints(given: Any) -> tuple[ConstraintLike, ...]:
    """Return none, one or many constraints as a tuple."""
    is_list = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    constraints = () if given is None else tuple(given) if is_list else (given,)
    for each in constraints:
        if isinstance(each, type) or not (isinstance(each, Constraint) or callable(each)):
            raise TypeError(
                "A constraint is a rule from binopt.constraints, such as Count(1, high=5), or a "
                f"function of a design, not {each!r}."
            )
    return constraints


def _load(cls: type[Space], state: bytes) -> Space:
    space = object.__new__(cls)
    vars(space).update(pickle.loads(state))
    return space
