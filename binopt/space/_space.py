"""The set of allowed designs, and every way of moving in it."""

from collections.abc import Iterable, Set
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist

from binopt.space._blocks import Binary, Categorical
from binopt.space._types import Design, Levels, Rows, Seed, SpaceLike


class Space:
    """The designs that may be proposed, as solvers receive them.

    Solvers get new rows only from the methods of this class, so they need to know nothing of
    categories or of unused codes.

    Parameters
    ----------
    blocks : int, Binary or Categorical
        What a design is. A number stands for that many bits.

    Attributes
    ----------
    block : Binary or Categorical
        The sites and their code.
    shape : tuple of int
        The shape of a design.
    n_sites, n_columns, size : int
        The number of values in a design, of numbers in a row, and of designs.
    is_free_bits : bool
        Whether every string of `n_columns` bits is an allowed row.
    is_free_sites : bool
        Whether each site may hold any category whatever the others hold. Only then may a compiled
        search change the sites of `block` on its own.
    n_neighbors : int
        The number of moves that `step` knows.

    Examples
    --------
    >>> space = Space(Categorical(["a", "b", "c"], shape=2))
    >>> space.size, space.n_columns
    (9, 4)
    >>> len(space.neighbors(space.transform([["a", "c"]])[0]))
    4
    """

    def __init__(self, blocks: int | Categorical) -> None:
        self.block = _as_block(blocks)
        self.shape = self.block.shape
        self.n_sites = self.block.n_sites
        self.n_columns = self.block.n_columns
        self.is_free_bits = self.block.uses_every_code
        self.is_free_sites = True
        self._n_levels = len(self.block.categories)
        self.n_neighbors = self.n_sites * (self._n_levels - 1)
        self.size: int = self._n_levels**self.n_sites

    @property
    def site_names(self) -> list[str]:
        """The name of each site as a column of a table: ``x0``, or ``x0_0`` in two dimensions."""
        return ["x" + "_".join(map(str, index)) for index in np.ndindex(self.shape)]

    def rvs(self, n_samples: int = 1, random_state: Seed = None) -> list[Design]:
        """Return a list of `n_samples` uniformly random designs."""
        return self.block.rvs(n_samples, random_state)

    def transform(self, designs: Iterable[Design]) -> Rows:
        """Check a list of designs, and return them as a matrix of rows."""
        return self.block.transform(designs)

    def inverse_transform(self, rows: ArrayLike) -> list[Design]:
        """Check a matrix of rows, and return them as a list of designs."""
        return self.block.inverse_transform(rows)

    def check_rows(self, rows: ArrayLike) -> Rows:
        """Return `rows` as a float matrix, or raise ValueError if one codes no design."""
        return self.block.check_rows(rows)

    def keys(self, rows: Rows) -> list[bytes]:
        """Return a hashable key for each row, equal exactly where the designs are the same."""
        packed = np.ascontiguousarray(np.packbits(rows >= 0.5, axis=1))
        return packed.view(f"V{packed.shape[1]}").ravel().tolist()

    def distances(self, rows: Rows, others: Rows) -> NDArray[np.int64]:
        """Return the number of sites at which each of `rows` differs from each of `others`."""
        shares = cdist(self.block.decode(rows), self.block.decode(others), "hamming")
        return np.rint(shares * self.n_sites).astype(np.int64)

    def sample(self, n: int, rng: np.random.Generator) -> Rows:
        """Return `n` uniformly random rows, which may repeat."""
        return self.block.encode(rng.integers(self._n_levels, size=(n, self.n_sites)))

    def sample_new(self, n: int, taken: Set[bytes], rng: np.random.Generator) -> Rows:
        """Return `n` distinct random rows whose keys are not `taken`, or all that are left."""
        # Drawing at random gets slow as a space fills up, but then it is small enough to list.
        nearly_full = self.size <= 2 * (len(taken) + n)
        found: dict[bytes, Rows] = {}
        while len(found) < n:
            rows = (
                rng.permutation(self.enumerate(0, self.size))
                if nearly_full
                else self.sample(n, rng)
            )
            keyed = zip(self.keys(rows), rows, strict=True)
            found.update((key, row) for key, row in keyed if key not in taken)
            if nearly_full:
                break
        return np.array(list(found.values())[:n]).reshape(-1, self.n_columns)

    def enumerate(self, start: int, stop: int) -> Rows:
        """Return the rows numbered `start` to `stop` - 1, of `size` in lexicographic order."""
        return self.rows_at(np.arange(start, min(stop, self.size)))

    def rows_at(self, numbers: NDArray[np.int64]) -> Rows:
        """Return the rows that have these numbers in lexicographic order."""
        # One division and one look-up fill several sites, which is what makes this cheap.
        n_bits = self.block.codes.shape[1]
        group = max(1, 8 // n_bits)
        levels = np.indices((self._n_levels,) * group).reshape(group, -1).T
        table = self.block.codes[levels].reshape(len(levels), -1)
        digits = np.empty((len(numbers), -(-self.n_sites // group)), dtype=np.int64)
        for place in reversed(range(digits.shape[1])):
            quotients = numbers // len(table)
            digits[:, place] = numbers - quotients * len(table)
            numbers = quotients
        padded = table.take(digits, axis=0).reshape(len(digits), digits.shape[1] * table.shape[1])
        return np.ascontiguousarray(padded[:, -self.n_columns :])

    def repair(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """Round any real rows at 0.5, and draw a category for each site left without one."""
        if self.is_free_bits:
            return (rows >= 0.5).astype(float)
        levels = self.block.decode(rows)
        unused = levels >= self._n_levels
        levels[unused] = rng.integers(self._n_levels, size=unused.sum())
        return self.block.encode(levels)

    def mutate(self, rows: Rows, rng: np.random.Generator, n_moves: ArrayLike = 1) -> Rows:
        """Return `rows` with `n_moves` random sites changed in each: one count, or one a row."""
        levels = self.block.decode(rows)
        counts = np.broadcast_to(n_moves, len(rows))
        in_order = np.arange(self.n_sites) < counts[:, None]
        chosen = rng.permuted(in_order, axis=1)
        steps = rng.integers(1, max(2, self._n_levels), size=chosen.sum())
        levels[chosen] = (levels[chosen] + steps) % self._n_levels
        return self.block.encode(levels)

    def step(self, rows: Rows, moves: NDArray[np.int64]) -> Rows:
        """Return the neighbour of each row that has the number in `moves`, modulo `n_neighbors`."""
        steps, sites = np.divmod(moves % max(1, self.n_neighbors), self.n_sites)
        levels = self.block.decode(rows)
        changed = np.arange(len(rows)), sites
        levels[changed] = (levels[changed] + steps + 1) % self._n_levels
        return self.block.encode(levels)

    def neighbors(self, row: Rows) -> Rows:
        """Return every row that differs from the single `row` at exactly one site."""
        return self.step(np.tile(row, (self.n_neighbors, 1)), np.arange(self.n_neighbors))

    def mix(self, rows: Rows, others: Rows, take_other: NDArray[np.bool_]) -> Rows:
        """Cross rows pairwise: where `take_other` (designs, sites) holds, the site is `others`'."""
        levels: Levels = np.where(take_other, self.block.decode(others), self.block.decode(rows))
        return self.block.encode(levels)

    def __eq__(self, other: object) -> bool:
        return self.block == other.block if isinstance(other, Space) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.block)

    def __repr__(self) -> str:
        return f"Space({self.block!r})"


def as_space(space: SpaceLike) -> Space:
    """Return whatever may be passed as a ``space`` parameter as a `Space`."""
    return space if isinstance(space, Space) else Space(space)


def _as_block(blocks: object) -> Categorical:
    if isinstance(blocks, Categorical):
        return blocks
    if isinstance(blocks, Integral) and not isinstance(blocks, bool):
        return Binary(int(blocks))
    if isinstance(blocks, tuple):
        raise TypeError(
            f"The tuple {blocks} could be a shape or a range. For an array of bits write "
            f"Binary({blocks}); for a choice of values write Categorical([...])."
        )
    raise TypeError(f"A space is a number of bits, a Binary or a Categorical, not {blocks!r}.")
