"""The compiled loops on a QUBO.

A state is the category index, or level, of each site; ``codes[level]`` are its bits. Its local
field is the energy's gradient in those bits, and gives the cost (Δ energy) of a move in constant
time. The loops share one file because numba recompiles a kernel only when its own file changes.
"""

from heapq import heapify, heappop, heappush, heappushpop
from typing import Any, TypeAlias

import numpy as np
from numba import njit
from numpy.typing import NDArray

from binopt._jit import cached_njit

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]

_ROUNDING = 1e-13  # of the largest term, which is 1: a smaller gain could make a descent cycle
_N_DRAWS = 4096
_N_PARTNERS = 3  # sites tried for the second half of a move
_FROZEN = 12  # a move that costs this many times the temperature is rejected without a draw

_kernel = cached_njit(nogil=True, error_model="numpy")
# These allocate nothing, and counting references to their arrays makes a move ten times slower.
_inline = njit(forceinline=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]


@_inline
def _add_row(field: Floats, coupling: Floats, bit: int, sign: float) -> None:
    for other in range(len(field)):
        field[other] += sign * coupling[bit, other]


@_kernel
def _field(linear: Floats, coupling: Floats, codes: Floats, state: Integers) -> Floats:
    field, width = linear.copy(), codes.shape[1]
    for site in range(len(state)):
        for place in range(width):
            if codes[state[site], place]:
                _add_row(field, coupling, site * width + place, 1.0)
    return field


@_inline
def _cost(field: Floats, coupling: Floats, codes: Floats, site: int, old: int, new: int) -> float:
    width = codes.shape[1]
    cost = 0.0
    if width == 1:
        cost = (new - old) * field[site]
    else:
        first = site * width
        for place in range(width):
            slope = field[first + place]
            for earlier in range(place):
                change = codes[new, earlier] - codes[old, earlier]
                slope += change * coupling[first + place, first + earlier]
            cost += (codes[new, place] - codes[old, place]) * slope
    return cost


@_inline
def _move(field: Floats, coupling: Floats, codes: Floats, site: int, old: int, new: int) -> None:
    width = codes.shape[1]
    for place in range(width):
        change = codes[new, place] - codes[old, place]
        if change:
            _add_row(field, coupling, site * width + place, change)


@_inline
def _shifted(level: int, shift: int, n_levels: int) -> int:
    return level + shift - n_levels * (level + shift >= n_levels)


@_kernel
def costs(linear: Floats, coupling: Floats, codes: Floats, states: Integers) -> Floats:
    """Return the cost of giving each site of each state its next level."""
    result = np.empty(states.shape)
    for index in range(len(states)):
        field = _field(linear, coupling, codes, states[index])
        for site in range(states.shape[1]):
            old = states[index, site]
            new = _shifted(old, 1, len(codes))
            result[index, site] = _cost(field, coupling, codes, site, old, new)
    return result


@_kernel
def descend(linear: Floats, coupling: Floats, codes: Floats, states: Integers) -> None:
    """Take each state down to a local minimum, in place."""
    for index in range(len(states)):
        state = states[index]
        field = _field(linear, coupling, codes, state)
        moved = True
        while moved:
            moved = False
            for site in range(len(state)):
                for new in range(len(codes)):
                    if _cost(field, coupling, codes, site, state[site], new) < -_ROUNDING:
                        _move(field, coupling, codes, site, state[site], new)
                        state[site], moved = new, True


@_kernel
def anneal(
    linear: Floats,
    coupling: Floats,
    codes: Floats,
    states: Integers,
    temperatures: Floats,
    rng: np.random.Generator,
) -> None:
    """Run a Metropolis chain from each state, and keep the best state at the end of a sweep."""
    n_sites, n_levels = states.shape[1], len(codes)
    # Accepting with probability exp(-cost / T) is testing cost < T * an exponential draw. A draw
    # takes longer than the rest of a move, so each sweep reads a random slice of one table.
    draws = np.empty(_N_DRAWS + n_sites)
    for index in range(len(draws)):
        draws[index] = -np.log(1.0 - rng.random())
    for index in range(len(states)):
        state = states[index].copy()
        field = _field(linear, coupling, codes, state)
        energy = lowest = 0.0
        for temperature in temperatures:
            thresholds = draws[int(rng.random() * _N_DRAWS) :]
            shift = 1 + int(rng.random() * (n_levels - 1))
            for site in range(n_sites):
                old = state[site]
                new = _shifted(old, shift, n_levels)
                cost = _cost(field, coupling, codes, site, old, new)
                if cost < temperature * thresholds[site]:
                    _move(field, coupling, codes, site, old, new)
                    state[site] = new
                    energy += cost
            if energy < lowest:
                lowest = energy
                for site in range(n_sites):
                    states[index, site] = state[site]


@_inline
def _interaction(
    coupling: Floats, codes: Floats, site: int, old: int, new: int, other: int, was: int, to: int
) -> float:
    """Return what changing two sites at once costs beyond changing each alone."""
    width, cost = codes.shape[1], 0.0
    for place in range(width):
        for other_place in range(width):
            changes = codes[new, place] - codes[old, place]
            changes *= codes[to, other_place] - codes[was, other_place]
            cost += changes * coupling[site * width + place, other * width + other_place]
    return cost


@_inline
def _fits(totals: Floats, table: Floats, site: int, old: int, new: int, bounds: Any) -> bool:
    low, high = bounds
    for rule in range(len(totals)):
        total = totals[rule] + table[site, new, rule] - table[site, old, rule]
        if not low[rule] <= total <= high[rule]:
            return False
    return True


@_inline
def _add_terms(totals: Floats, into: Floats, table: Floats, site: int, old: int, new: int) -> None:
    for rule in range(len(totals)):
        into[rule] = totals[rule] + table[site, new, rule] - table[site, old, rule]


@_kernel
def anneal_within_sums(
    linear: Floats,
    coupling: Floats,
    codes: Floats,
    states: Integers,
    temperatures: Floats,
    table: Floats,
    low: Floats,
    high: Floats,
    rng: np.random.Generator,
) -> None:
    """Move each state along a Metropolis chain that keeps the sums of ``table[site, level]``.

    A change that would break a bound is paired with one at a second site that mends it.
    """
    n_sites, n_levels, bounds = states.shape[1], len(codes), (low, high)
    totals, halfway = np.empty(len(low)), np.empty(len(low))
    for index in range(len(states)):
        state = states[index]
        field = _field(linear, coupling, codes, state)
        for rule in range(len(totals)):
            totals[rule] = 0.0
            for site in range(n_sites):
                totals[rule] += table[site, state[site], rule]
        for temperature in temperatures:
            shift = 1 + int(rng.random() * (n_levels - 1))
            for site in range(n_sites):
                old = state[site]
                new = _shifted(old, shift, n_levels)
                cost = _cost(field, coupling, codes, site, old, new)
                _add_terms(totals, halfway, table, site, old, new)
                other, was, to = site, new, new
                found = _fits(halfway, table, other, was, to, bounds)
                for _ in range(0 if found else _N_PARTNERS):
                    other = int(rng.random() * n_sites)
                    was = state[other]
                    for step in range(n_levels if other != site else 0):
                        to = _shifted(old, step, n_levels)  # a swap comes first
                        if to != was and _fits(halfway, table, other, was, to, bounds):
                            found = True
                            break
                    if found:
                        cost += _cost(field, coupling, codes, other, was, to)
                        cost += _interaction(coupling, codes, site, old, new, other, was, to)
                        break
                if not found or cost > _FROZEN * temperature:
                    continue
                if cost <= 0 or rng.random() < np.exp(-cost / temperature):
                    _move(field, coupling, codes, site, old, new)
                    _move(field, coupling, codes, other, was, to)
                    _add_terms(halfway, totals, table, other, was, to)
                    state[site] = new
                    state[other] = to


@_inline
def _key(tags: Integers, state: Integers) -> int:
    key = 0
    for site in range(len(state)):
        key ^= tags[site, state[site]]
    return key


@_kernel
def best_first(
    linear: Floats,
    coupling: Floats,
    codes: Floats,
    seeds: Integers,
    energies: Floats,
    n_excluded: int,
    n: int,
    tags: Integers,
) -> Integers:
    """Best-first search from `seeds`, until no move leads below the `n` best states.

    Return those states. The first `n_excluded` seeds are expanded, but not returned. Visited
    states are recognised by Zobrist hashing: the exclusive or of the random ``tags[site, level]``.
    """
    states = [seeds[index] for index in range(len(seeds))]
    seen = set()
    # An entry is (energy, index in states, site, level): a state one move away from a stored one.
    queue = [(0.0, 0, 0, 0)][:0]
    best = [(-np.inf, -1, 0, 0)] * n  # energies are negated, so that the worst is on top
    for index in range(len(seeds)):
        key = _key(tags, seeds[index])
        if key not in seen:
            seen.add(key)
            queue.append((energies[index], index, 0, seeds[index, 0]))
            if index >= n_excluded:
                heappushpop(best, (-energies[index], index, 0, seeds[index, 0]))
    heapify(queue)

    while queue and queue[0][0] <= -best[0][0]:
        energy, parent, site, level = heappop(queue)
        state = states[parent].copy()
        state[site] = level
        states.append(state)
        field, key = _field(linear, coupling, codes, state), _key(tags, state)
        for site in range(len(state)):
            for new in range(len(codes)):
                reached = energy + _cost(field, coupling, codes, site, state[site], new)
                if reached < -best[0][0]:
                    neighbor = key ^ tags[site, state[site]] ^ tags[site, new]
                    if neighbor not in seen:
                        seen.add(neighbor)
                        heappush(queue, (reached, len(states) - 1, site, new))
                        heappushpop(best, (-reached, len(states) - 1, site, new))

    found = [entry for entry in best if entry[1] >= 0]
    result = np.empty((len(found), seeds.shape[1]), dtype=np.int64)
    for index, (_, parent, changed, level) in enumerate(found):
        for site in range(seeds.shape[1]):
            result[index, site] = level if site == changed else states[parent][site]
    return result


@_kernel
def min_plus(left: Floats, right: Floats) -> Floats:
    """Return the minimum over k of ``left[i, k] + right[k, j]``."""
    result = np.full((len(left), right.shape[1]), np.inf)
    for i in range(len(left)):
        lowest = result[i]
        for k in range(len(right)):
            term = left[i, k]
            for j in range(len(lowest)):
                total = term + right[k, j]
                lowest[j] = total if total < lowest[j] else lowest[j]
    return result
