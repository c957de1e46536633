"""Proving, before any search, that the counts and sums of a space can hold together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from binopt.constraints._base import Levels
from binopt.constraints._sums import Sums

_INFEASIBLE = 2  # a status of `milp`
_MAX_NODES = 2000  # a limit in seconds would make a run depend on the machine


def find_example(sums: Sums, rules: Sequence[Any]) -> Levels:
    """Return the levels of a design that about keeps the rules, or of none if that is too hard.

    Raise ValueError, naming no more rules than it takes, if there is no such design.
    """
    program = _Program(sums)
    needed = list(range(len(rules)))
    result = program.solve(needed)
    if result.status != _INFEASIBLE:
        return np.empty((0, len(sums.least))) if result.x is None else program.levels(result.x)
    for rule in range(len(rules)):
        others = [other for other in needed if other != rule]
        if others and program.solve(others).status == _INFEASIBLE:
            needed = others
    named = " and ".join(repr(rules[rule]) for rule in needed)
    raise ValueError(f"No design of this space can keep {named}{' together' * (len(needed) > 1)}.")


class _Program:
    """An integer program over groups of like sites, so that it is tiny for counts.

    A group with a table has an unknown for each level: how many of its sites hold that level.
    Any other has one: how far its sites are above their least level, in all.
    """

    def __init__(self, sums: Sums) -> None:
        self._sums = sums
        traits = sums.slopes, sums.n_tabled, sums.least, sums.most, sums.is_whole
        traits_of_sites = np.column_stack([sums.table.reshape(len(sums.least), -1), *traits])
        groups: dict[bytes, list[int]] = {}
        for site, site_traits in enumerate(traits_of_sites):
            groups.setdefault(site_traits.tobytes(), []).append(site)
        self._groups = list(groups.values())
        self._first = first = np.array([sites[0] for sites in self._groups])
        sizes = np.array([len(sites) for sites in self._groups])

        is_tabled = sums.n_tabled[first] > 0
        self._owner = owner = np.repeat(np.arange(len(first)), sums.n_tabled[first].clip(min=1))
        # A real is measured in its range, since the solver's tolerances are absolute.
        spans = (sums.most - sums.least)[first]
        self._units = np.where(sums.is_whole[first] | (spans == 0), 1.0, spans)
        self._terms = np.vstack(
            [
                sums.table[site, : sums.n_tabled[site]] if tabled else sums.slopes[site] * unit
                for site, tabled, unit in zip(first, is_tabled, self._units, strict=True)
            ]
        ).T
        self._most = (sizes * np.where(is_tabled, 1, spans / self._units))[owner]
        members = scipy.sparse.csr_array((np.ones(len(owner)), (owner, np.arange(len(owner)))))
        self._one_level_a_site = scipy.optimize.LinearConstraint(
            members, sizes * is_tabled, np.where(is_tabled, sizes, np.inf)
        )

    def solve(self, rules: list[int]) -> Any:
        sums = self._sums
        offset = sums.least @ sums.slopes
        untabled = (~np.isnan(sums.counted)).sum(axis=0)  # each may add 1 to a count, or not
        low = sums.low - sums.tolerance - offset - untabled
        high = sums.high + sums.tolerance - offset
        largest = np.abs(self._terms).max(axis=1)
        scale = np.where(largest > 0, largest, 1)
        bounded = (self._terms / scale[:, None])[rules], (low / scale)[rules], (high / scale)[rules]
        return scipy.optimize.milp(
            np.zeros(len(self._owner)),
            constraints=[self._one_level_a_site, scipy.optimize.LinearConstraint(*bounded)],
            integrality=sums.is_whole[self._first][self._owner],
            bounds=scipy.optimize.Bounds(0, self._most),
            options={"node_limit": _MAX_NODES},
        )

    def levels(self, solution: Levels) -> Levels:
        sums = self._sums
        levels = sums.least.copy()
        parts = np.split(solution, np.flatnonzero(np.diff(self._owner)) + 1)
        for sites, part, unit in zip(self._groups, parts, self._units, strict=True):
            if sums.n_tabled[sites[0]]:
                levels[sites] += np.repeat(np.arange(len(part)), np.rint(part).astype(int))
            elif sums.is_whole[sites[0]]:
                levels[sites] += (np.rint(part) + np.arange(len(sites))) // len(sites)
            else:
                levels[sites] += part * unit / len(sites)
        return levels.clip(sums.least, sums.most)[None]
