"""A list of the only designs that may be proposed, and moves that stay within it."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from binopt.constraints import ConstraintSet
from binopt.space._layout import Layout, joined
from binopt.space._moves import Moves
from binopt.space._types import Levels, Rows

_CHUNK_NUMBERS = 2**20  # levels handled at a time
_ROUNDING = 1e-8  # as a share of a real's range
_TREE_DIMENSIONS = 10  # a k-d tree gets slow in more, so longer rows are projected by PCA
_N_PROBES = 64  # changes of one category that are looked up before the tree is asked
_N_NEIGHBORS = 12  # taken from the tree, and compared site by site
_TREE_SLACK = 2.0  # its search is approximate, within this factor plus 1 of the true distance
_MOVED_WEIGHT = 3.0  # of a site that a move changed, in the distance to a candidate
_NUMBER_WEIGHT = 6.0  # makes two random numbers as far apart as two categories, on average
_DISTANCE_NOISE = 0.3  # relative; without it, every short move would end at the same neighbour


class Candidates:
    """Distinct designs, as one array of levels for each block, in the smallest type that fits."""

    def __init__(self, layout: Layout, parts: list[Levels], hashes: NDArray[np.uint64]) -> None:
        self.layout, self.parts, self._hashes = layout, parts, hashes

    @classmethod
    def of(cls, layout: Layout, parts: list[Levels]) -> Self:
        """Return the distinct designs, in an order that does not depend on the given one."""
        given = cls(layout, parts, np.empty(len(parts[0]), dtype=np.uint64))
        hashes = np.concatenate([_hashed(given.levels(chunk)) for chunk in given._chunks()])
        hashes, first = np.unique(hashes, return_index=True)
        return cls(layout, [part[first] for part in parts], hashes)

    def __len__(self) -> int:
        return len(self._hashes)

    def levels(self, indices: Any) -> Levels:
        """Return the levels of the candidates at an array or a slice of indices."""
        return joined([part[indices].astype(float) for part in self.parts])

    def rows(self, indices: Any) -> Rows:
        """Return the rows of the candidates at an array or a slice of indices."""
        return self.layout.encode(self.levels(indices))

    def contains(self, levels: Levels) -> NDArray[np.bool_]:
        """Return whether each design is a candidate."""
        return self._has(_hashed(levels))

    def tolerates(self, levels: Levels) -> NDArray[np.bool_]:
        """Return whether each told design is a candidate, but for the rounding of its reals."""
        return self.contains(self.layout.decode(self.unrounded(self.layout.encode(levels))))

    def unrounded(self, rows: Rows) -> Rows:
        """Return `rows`, with each that is a rounded candidate replaced by that candidate.

        Reals are rounded by single precision, by a spreadsheet, or by a study's earlier bounds.
        """
        is_real = self.layout.per_site(lambda block: block.n_levels == np.inf)
        if not is_real.any():
            return rows
        levels = self.layout.decode(rows)
        if not len(absent := np.flatnonzero(~self.contains(levels))):
            return rows
        told, rows = levels[absent], rows.copy()
        nearest = self.near(told, None, np.random.default_rng(0))
        listed = self.layout.encode(nearest)
        is_single = (np.abs(nearest - told) <= 2.0**-23 * np.abs(told) * is_real).all(axis=1)
        is_close = (np.abs(listed - rows[absent]) <= _ROUNDING).all(axis=1)
        is_rounded = is_single | (is_close & (nearest == told)[:, ~is_real].all(axis=1))
        rows[absent[is_rounded]] = listed[is_rounded]
        return rows

    def probe(
        self, levels: Levels, origins: Levels, rng: np.random.Generator
    ) -> tuple[Levels, NDArray[np.bool_]]:
        """Return candidates one category away from the designs, and where one was found.

        A k-d tree misses many of these, since the codes of categories have no order. None of them
        is the design's origin.
        """
        sites = np.flatnonzero(self.layout.per_site(lambda b: not b.is_number) & self.layout.free)
        if not len(sites):
            return levels, np.zeros(len(levels), dtype=bool)
        each, size = np.arange(len(levels)), (len(levels), _N_PROBES)
        sites = rng.choice(sites, size)
        donors = self.levels(rng.integers(len(self), size=4 * _N_PROBES))
        new = donors[rng.integers(len(donors), size=size), sites]
        hashes = _hashed(levels)[:, None] - _mixed(levels[each[:, None], sites], sites)
        hashes += _mixed(new, sites)
        hits = self._has(hashes) & (hashes != _hashed(origins)[:, None])
        first, found = hits.argmax(axis=1), levels.copy()
        found[each, sites[each, first]] = new[each, first]
        return np.where(hits.any(axis=1)[:, None], found, levels), hits.any(axis=1)

    @cached_property
    def is_dense(self) -> bool:
        """Whether enough candidates are one category apart for `probe` to be worth its time."""
        sample = self.levels(slice(256))
        return bool(self.probe(sample, sample, np.random.default_rng(0))[1].mean() > 0.02)

    def _has(self, hashes: NDArray[np.uint64]) -> NDArray[np.bool_]:
        return self._hashes.take(self._hashes.searchsorted(hashes), mode="clip") == hashes

    def within(self, layout: Layout, holds: Callable[[Levels], Any] | None) -> "Candidates":
        """Return the candidates for which `holds`, or all, with the rows of `layout`."""
        if holds is None:
            return Candidates(layout, self.parts, self._hashes)
        kept = np.concatenate([holds(self.levels(chunk)) for chunk in self._chunks()])
        return Candidates(layout, [part[kept] for part in self.parts], self._hashes[kept])

    def near(self, levels: Levels, origins: Levels | None, rng: np.random.Generator) -> Levels:
        """Return a candidate near each design, and other than its origin where there is one."""
        tree, project = self._tree
        n = min(_N_NEIGHBORS, len(self))
        rows = self.layout.encode(levels)
        _, indices = tree.query(project(rows), np.arange(1, n + 1), eps=_TREE_SLACK)
        found = self.levels(indices.ravel()).reshape(len(levels), n, -1)
        gaps = (found != levels[:, None]).astype(float)
        for block, sites, columns in zip(
            self.layout.blocks, self.layout.site_slices, self.layout.slices, strict=True
        ):
            if block.is_number:
                gaps[:, :, sites] = _NUMBER_WEIGHT * np.square(
                    block.encode(found[:, :, sites]) - rows[:, None, columns]
                )
        if origins is None:
            distances = gaps.sum(axis=2)
        else:
            distances = np.einsum("ijk,ik->ij", gaps, np.where(levels != origins, _MOVED_WEIGHT, 1))
            distances *= rng.lognormal(0, _DISTANCE_NOISE, distances.shape)
            distances[(found == origins[:, None]).all(axis=2)] = np.inf
        return found[np.arange(len(levels)), distances.argmin(axis=1)]

    @cached_property
    def _tree(self) -> tuple[Any, Callable[[Rows], Rows]]:
        """A k-d tree of the candidates, and the map from rows to its points."""
        axes = np.where(self.layout.is_bit, 1, _NUMBER_WEIGHT**0.5)
        if self.layout.n_columns > _TREE_DIMENSIONS:
            sample = self.rows(slice(512)) * axes  # the order of the hashes is a random one
            _, _, directions = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)
            project = (directions[:_TREE_DIMENSIONS] * axes).T.__rmatmul__
        else:
            project = axes.__mul__
        points = np.vstack([project(self.rows(chunk)) for chunk in self._chunks()])
        return scipy.spatial.cKDTree(points, 32, balanced_tree=False, compact_nodes=False), project

    def _chunks(self) -> Iterator[slice]:
        size = _CHUNK_NUMBERS // self.layout.n_columns
        return (slice(start, start + size) for start in range(0, len(self), size))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_tree"}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Candidates):
            return NotImplemented
        return np.array_equal(self._hashes, other._hashes)

    def __repr__(self) -> str:
        return f"<{len(self):,} designs>"


class CandidateMoves(Moves):
    """The usual moves, each of which ends on a nearby candidate."""

    def __init__(self, candidates: Candidates) -> None:
        super().__init__(candidates.layout, ConstraintSet([], candidates.layout))
        self.candidates, self.is_constrained, self.is_free_bits = candidates, True, False

    def draw(self, n: int, rng: np.random.Generator) -> Rows:
        """Return `n` random candidates."""
        return self.candidates.rows(rng.integers(len(self.candidates), size=n))

    def settle(
        self,
        levels: Levels,
        origins: Levels | None,
        rng: np.random.Generator | None,
        reluctance: Any = 0,
    ) -> Rows:
        """Replace each design that is no candidate by one near it."""
        levels = self.layout.nearest(levels).astype(float)
        rng, absent = rng or np.random.default_rng(0), ~self.candidates.contains(levels)
        if origins is not None and absent.any() and self.candidates.is_dense:
            levels[absent], is_found = self.candidates.probe(levels[absent], origins[absent], rng)
            absent[absent.copy()] = ~is_found
        if absent.any():
            starts = None if origins is None else origins[absent]
            levels[absent] = self.candidates.near(levels[absent], starts, rng)
        return self.layout.encode(levels)


def _hashed(levels: Levels) -> NDArray[np.uint64]:
    """Return 64 bits for each design, as a sum over its sites."""
    return _mixed(levels, np.arange(levels.shape[1])).sum(axis=1)


def _mixed(levels: Levels, sites: NDArray[np.int64]) -> NDArray[np.uint64]:
    """Return 64 bits for each level at its site, by the mixing function of SplitMix64."""
    bits = (levels + 0.0).view(np.uint64)
    bits += (sites + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits
