"""Symmetries, and the sets of sites (orbits) that they tie together."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from binopt.constraints._base import Constraint, Entry, Layout, Levels, Mask, Reluctance
from binopt.constraints._sums import Sums

Sites = NDArray[np.int64]


class Symmetry(Constraint, register=False):
    """A rule that a block equals its own image under a rearrangement of its sites."""

    @abstractmethod
    def image(self, grid: NDArray[Any]) -> NDArray[Any]:
        """Return the image of one block's array, or raise ValueError if its shape has none."""

    def entries(self, layout: Layout) -> list[Entry]:
        """Return the entries that `key` names, or without it the only one that has a shape."""
        entries = super().entries(layout)
        shaped = [entry for entry in entries if entry.block.shape]
        if self.key is None and len(shaped) > 1:
            names = [entry.name for entry in shaped]
            raise ValueError(f"{self!r} needs key=, with one or several of {names}.")
        return shaped if self.key is None and shaped else entries

    def images(self, layout: Layout) -> Sites:
        """Return for each site of the layout the one that it must equal."""
        sites = np.arange(layout.n_sites)
        for entry in self.entries(layout):
            try:
                sites[entry.sites] = self.image(entry.grid(sites[None])[0]).flatten()
            except ValueError as error:
                raise ValueError(f"{self!r} does not fit {entry.block!r}: {error}") from None
        return sites

    def check(self, layout: Layout) -> None:
        """Refuse a block whose shape lacks this symmetry."""
        self.images(layout)

    def holds(self, levels: Levels, layout: Layout) -> Mask:
        """Return whether each design equals its image."""
        return np.asarray((levels == levels[:, self.images(layout)]).all(axis=1))

    def repair(
        self, levels: Levels, layout: Layout, rng: np.random.Generator, reluctance: Reluctance
    ) -> Levels:
        """Give all tied sites the level of the most reluctant one."""
        return Orbits([self], layout).tie(levels, reluctance)[0]


class Orbits:
    """The sets of sites that some symmetries together force to be equal.

    Attributes
    ----------
    sources : ndarray of shape (n_sites,)
        The site that stands for the orbit of each: the first, or one that `Space.fixing` holds.
    free : ndarray of shape (n_orbits,)
        Those sites, each once.
    next_tied : ndarray of shape (n_sites,)
        Links the sites of each orbit in a ring.
    largest : int
        The number of sites in the largest orbit; 1 without a symmetry.
    """

    def __init__(self, symmetries: Sequence[Symmetry], layout: Layout) -> None:
        sites = labels = np.arange(layout.n_sites)
        if symmetries:
            images = np.concatenate([each.images(layout) for each in symmetries])
            edges = np.ones(len(images)), (np.resize(sites, len(images)), images)
            labels = scipy.sparse.csgraph.connected_components(scipy.sparse.csr_array(edges))[1]
        order = np.lexsort((layout.free, labels))
        sizes = np.bincount(labels)
        firsts = np.cumsum(sizes) - sizes
        self.largest = int(sizes.max())
        # Row k holds the k-th site of each orbit; a small orbit repeats its sites.
        self._members = order[firsts + np.arange(self.largest + 1)[:, None] % sizes]
        self._labels = labels
        self.sources, self.free = self._members[0, labels], np.sort(self._members[0])
        self.next_tied = np.empty_like(sites)
        self.next_tied[self._members[:-1]] = self._members[1:]

    def hold(self, levels: Levels) -> Mask:
        """Return whether each design has all the symmetries."""
        return np.asarray((levels == self.expand(levels)).all(axis=1))

    def expand(self, levels: Levels) -> Levels:
        """Return `levels`, with the level of each free site copied to its orbit."""
        return levels.take(self.sources, axis=1) if self.largest > 1 else levels

    def tie(self, levels: Levels, reluctance: Reluctance) -> tuple[Levels, Reluctance]:
        """Return both arrays, with the most reluctant site of each orbit copied to the others."""
        if self.largest == 1:
            return levels, reluctance
        chosen, highest = (each.take(self._members[0], axis=1) for each in (levels, reluctance))
        for sites in self._members[1:-1]:
            theirs = reluctance.take(sites, axis=1)
            np.copyto(chosen, levels.take(sites, axis=1), where=theirs > highest)
            np.maximum(highest, theirs, out=highest)
        return chosen.take(self._labels, axis=1), highest.take(self._labels, axis=1)

    def fold(self, sums: Sums) -> Sums:
        """Return the same sums on symmetric designs, with all terms moved to the free sites."""
        if self.largest == 1:
            return sums
        is_copy = self.sources != np.arange(len(self.sources))
        if not np.isnan(sums.counted[is_copy]).all():
            raise ValueError("Under a symmetry, Count cannot count reals, or over 1,000 integers.")
        # A site's table starts at its own least level, which differs if its source is fixed.
        offsets = np.where(sums.n_tabled > 0, sums.least[self.sources] - sums.least, 0).astype(int)
        widths = (sums.most - sums.least)[self.sources, None]
        places = offsets[:, None] + np.minimum(np.arange(sums.table.shape[1]), widths).astype(int)
        terms = np.take_along_axis(sums.table, places.clip(0, places.shape[1] - 1)[..., None], 1)
        table, slopes = np.zeros_like(sums.table), np.zeros_like(sums.slopes)
        np.add.at(table, self.sources, terms)
        np.add.at(slopes, self.sources, sums.slopes)
        involved = np.unique(self.sources[sums.involved])
        return sums._replace(
            table=table,
            slopes=slopes,
            n_tabled=sums.n_tabled * ~is_copy,
            most=np.where(is_copy, sums.least, sums.most),
            involved=involved[(sums.most > sums.least)[involved]],
        )


def checked_axis(axis: Any) -> int:
    """Return `axis` as a plain integer, or raise TypeError."""
    if isinstance(axis, bool) or not isinstance(axis, int | np.integer):
        raise TypeError(f"An axis is an integer, as in NumPy, not {axis!r}.")
    return int(axis)
