"""Proving, before any search, that the counts and sums of a space can hold together."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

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
    """A mixed-integer program over groups of like sites, so that it is tiny for counts.

    A group has an unknown for each level that is tabled or counted: how many of its sites hold
    that level. Without a table it has one more: how far its other sites are above their least
    level, in all. Those could also hold a counted level, so a count's upper bound is relaxed.
    """

    def __init__(self, sums: Sums) -> None:
        self._sums = sums
        traits = sums.slopes, sums.counted, sums.n_tabled, sums.least, sums.most, sums.is_whole
        traits_of_sites = np.column_stack([sums.table.reshape(len(sums.least), -1), *traits])
        groups: dict[bytes, list[int]] = {}
        for site, site_traits in enumerate(traits_of_sites):
            groups.setdefault(site_traits.tobytes(), []).append(site)
        self._groups = [_Group.of(sums, sites) for sites in groups.values()]
        self._terms = np.vstack([group.terms for group in self._groups]).T
        shares = [group.shares for group in self._groups]
        self._owner = owner = np.repeat(np.arange(len(shares)), list(map(len, shares)))
        first = np.array([group.sites[0] for group in self._groups])
        sizes = np.array([len(group.sites) for group in self._groups])
        self._most = sizes[owner] / np.concatenate(shares)
        self._is_whole = np.concatenate([group.is_whole for group in self._groups])
        members = scipy.sparse.csr_array((np.concatenate(shares), (owner, np.arange(len(owner)))))
        # Only a group with several unknowns needs the limit; a single one has it as its bound.
        has_limit = (np.bincount(owner) > 1) | (sums.n_tabled[first] > 0)
        self._one_level_a_site = scipy.optimize.LinearConstraint(
            members, sizes * (sums.n_tabled[first] > 0), np.where(has_limit, sizes, np.inf)
        )

    def solve(self, rules: list[int]) -> Any:
        sums = self._sums
        offset = sums.least @ sums.slopes
        low, high = sums.low - sums.tolerance - offset, sums.high + sums.tolerance - offset
        largest = np.abs(self._terms).max(axis=1)
        scale = np.where(largest > 0, largest, 1)
        bounded = (self._terms / scale[:, None])[rules], (low / scale)[rules], (high / scale)[rules]
        return scipy.optimize.milp(
            np.zeros(len(self._owner)),
            constraints=[self._one_level_a_site, scipy.optimize.LinearConstraint(*bounded)],
            integrality=self._is_whole,
            bounds=scipy.optimize.Bounds(0, np.rint(self._most)),
            options={"node_limit": _MAX_NODES},
        )

    def levels(self, solution: Levels) -> Levels:
        sums = self._sums
        levels = sums.least.copy()
        parts = np.split(solution, np.flatnonzero(np.diff(self._owner)) + 1)
        for group, part in zip(self._groups, parts, strict=True):
            listed = np.repeat(group.levels, np.rint(part[: len(group.levels)]).astype(int))
            levels[group.sites[: len(listed)]] = listed
            if rest := group.sites[len(listed) :]:
                if group.is_whole[-1]:
                    levels[rest] += (np.rint(part[-1]) + np.arange(len(rest))) // len(rest)
                else:
                    levels[rest] += part[-1] * (sums.most - sums.least)[rest] / len(rest)
        return levels.clip(sums.least, sums.most)[None]


class _Group(NamedTuple):
    """The unknowns of some like sites."""

    sites: list[int]
    levels: Levels  # those that have an unknown of their own
    terms: Levels  # what one unit of each unknown adds to each sum
    shares: Levels  # how much of a site one unit of each takes up
    is_whole: Levels

    @classmethod
    def of(cls, sums: Sums, sites: list[int]) -> Self:
        site = sites[0]
        least, span = sums.least[site], sums.most[site] - sums.least[site]
        if n := sums.n_tabled[site]:
            return cls(sites, least + np.arange(n), sums.table[site, :n], np.ones(n), np.ones(n))
        slopes, counted = sums.slopes[site], sums.counted[site]
        levels = np.unique(counted[~np.isnan(counted)])
        terms = np.outer(levels - least, slopes) + (levels[:, None] == counted)
        # A real is measured in its range, since the solver's tolerances are absolute.
        is_whole = bool(sums.is_whole[site] and span)
        ones = np.ones(len(levels))
        return cls(
            sites,
            levels,
            np.vstack([terms, slopes * (1 if is_whole else span)]),
            np.append(ones, 1 / span if is_whole else 1),
            np.append(ones, is_whole),
        )
