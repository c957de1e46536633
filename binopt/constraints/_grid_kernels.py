"""The compiled checks and repairs of `MinFeature`, `Connected` and `MinDiagonal`.

A state holds the level of each site of one block. ``next_tied`` links the sites that a symmetry
ties together in a ring, and a repair always changes a whole ring. Changing a site costs more the
higher its reluctance. Each repair raises the reluctance of the sites that it sets, so that later
repairs build on it and do not undo it, as in the breakout method for constraint satisfaction.

The loops share one file because numba recompiles a kernel only when its own file changes.
"""

from heapq import heappop, heappush
from typing import Any, TypeAlias

import numpy as np
from numba import njit
from numpy.typing import NDArray

from binopt._jit import cached_njit
from binopt.constraints._grid import HELD

Table: TypeAlias = NDArray[Any]

_FREE_SWEEPS = 100  # later sweeps paint one level only, so they cannot cycle
_MAX_ROUNDS = 32  # of the other repairs
_BRIDGE_RISE = 32  # of the reluctance of a new bridge, so that it is widened and not cut again

_kernel = cached_njit(nogil=True, error_model="numpy")
# These allocate nothing, and counting references to their arrays would take most of the time.
_inline = njit(forceinline=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]


@_inline
def _cost(reluctance: Table, site: int, unit: int) -> int:
    return 2**32 if reluctance[site] == HELD else 1 + unit * reluctance[site]


@_inline
def _set(
    state: Table, reluctance: Table, next_tied: Table, site: int, level: int, rise: int
) -> None:
    """Give `site` and those tied to it a level, and raise their reluctance by `rise`."""
    tied = site
    while True:
        state[tied] = level
        if reluctance[tied] < HELD:
            reluctance[tied] = min(reluctance[tied] + rise, HELD - 1)
        tied = next_tied[tied]
        if tied == site:
            break


@_inline
def _is_covered(state: Table, grid: Any, site: int) -> bool:
    """Return whether a square around `site` holds only its level."""
    squares, covering, _ = grid
    for index in range(covering.shape[1]):
        square, place = covering[site, index], squares.shape[1] - 1
        while square >= 0 and place >= 0 and state[squares[square, place]] == state[site]:
            place -= 1
        if place < 0:
            return True
    return False


@_inline
def _cheapest_square(
    state: Table, reluctance: Table, grid: Any, site: int, level: int, draw: float
) -> tuple[int, int]:
    """Return the square around `site` that is cheapest to fill with `level`, and that cost."""
    squares, covering, _ = grid
    volume = squares.shape[1]
    best, lowest, first = -1, 2**62, int(draw * volume)
    for index in range(volume):
        square, cost = covering[site, (first + index) % volume], 0
        if square < 0:
            continue
        for place in range(volume):
            if state[squares[square, place]] != level:
                cost += _cost(reluctance, squares[square, place], volume)
                if cost >= lowest:
                    break
        if cost < lowest:
            best, lowest = square, cost
    return best, lowest


@_inline
def _cost_of_level(state: Table, reluctance: Table, sites: Table, level: int) -> int:
    """Return the cost of changing those of `sites` that hold `level`."""
    cost = 0
    for place in range(len(sites)):
        if state[sites[place]] == level:
            cost += _cost(reluctance, sites[place], len(sites))
    return cost


@_inline
def _other_level(state: Table, squares: Table, square: int, level: int) -> int:
    for place in range(squares.shape[1]):
        if state[squares[square, place]] != level:
            return state[squares[square, place]]
    return level


@_inline
def _suspect_near(suspects: Table, grid: Any, next_tied: Table, site: int) -> None:
    """Mark every site that shares a square with `site`, or with one tied to it."""
    near, tied = grid[2], site
    while True:
        for index in range(near.shape[1]):
            suspects[near[tied, index]] = True
        tied = next_tied[tied]
        if tied == site:
            break


@_kernel
def cover(
    states: Table,
    reluctances: Table,
    uncovered: Table,
    level: int,
    grid: Any,
    next_tied: Table,
    order: Table,
    rng: np.random.Generator,
) -> None:
    """Widen or remove, whichever is cheaper, each feature of `level` that is too small, in place.

    A `level` of -1 stands for all. `uncovered` marks the sites that lie in no uniform square.
    They are visited in a random `order`: row by row, one level would spread over a noisy state.
    """
    squares = grid[0]
    for row in range(len(states)):
        state, reluctance, suspects = states[row], reluctances[row], uncovered[row]
        only = -1
        for sweep in range(2 * _FREE_SWEEPS):
            new = -1
            for site in order:
                if not suspects[site]:
                    continue
                suspects[site] = False
                if (level >= 0 and state[site] != level) or _is_covered(state, grid, site):
                    continue
                new = state[site]
                square, cost = _cheapest_square(state, reluctance, grid, site, new, rng.random())
                other = only if only >= 0 else _other_level(state, squares, square, new)
                if level < 0:
                    draw = rng.random()
                    rival, rival_cost = _cheapest_square(state, reluctance, grid, site, other, draw)
                else:  # other levels need no square, but the rest of the feature will follow
                    rival, rival_cost = -1, _cost_of_level(state, reluctance, squares[square], new)
                if new != other and (only >= 0 or rival_cost + rng.random() < cost + 0.5):
                    square, new = rival, other
                for place in range(squares.shape[1] if square >= 0 else 1):
                    painted = squares[square, place] if square >= 0 else site
                    if state[painted] != new:
                        _suspect_near(suspects, grid, next_tied, painted)
                    _set(state, reluctance, next_tied, painted, new, 1)
            if new < 0:
                break
            if sweep == _FREE_SWEEPS:
                only = new


@_inline
def _label(state: Table, level: int, neighbors: Table, labels: Table, found: Any) -> int:
    """Label the pieces from 0 and other sites -1, by breadth-first search; return how many.

    ``members[starts[k] : starts[k + 1]]`` become the sites of piece k.
    """
    members, starts = found
    for site in range(len(state)):
        labels[site] = -2 if state[site] == level else -1
    n_pieces = n_members = 0
    for first in range(len(state)):
        if labels[first] != -2:
            continue
        starts[n_pieces] = n_done = n_members
        labels[first], members[n_members] = n_pieces, first
        n_members += 1
        while n_done < n_members:
            site = members[n_done]
            n_done += 1
            for side in range(neighbors.shape[1]):
                neighbor = neighbors[site, side]
                if labels[neighbor] == -2:
                    labels[neighbor], members[n_members] = n_pieces, neighbor
                    n_members += 1
        n_pieces += 1
    starts[n_pieces] = n_members
    return n_pieces


@_kernel
def count_pieces(states: Table, level: int, neighbors: Table) -> Table:
    """Return the number of connected pieces of `level` in each state."""
    labels, members, starts = np.empty((3, states.shape[1] + 1), dtype=np.int32)
    counts = np.empty(len(states), dtype=np.int64)
    for row in range(len(states)):
        counts[row] = _label(states[row], level, neighbors, labels, (members, starts))
    return counts


@_kernel
def connect(
    states: Table,
    reluctances: Table,
    level: int,
    neighbors: Table,
    next_tied: Table,
    may_bridge: bool,
    rng: np.random.Generator,
) -> None:
    """Join each lesser piece of `level` to its nearest one, or remove it if that is cheaper."""
    n_sites, unit = states.shape[1], neighbors.shape[1]
    labels, members, starts = np.empty((3, n_sites + 1), dtype=np.int32)
    came_from, reached_in, n_searches = np.empty(n_sites, np.int32), np.zeros(n_sites, np.int64), 0
    for row in range(len(states)):
        state, reluctance = states[row], reluctances[row]
        for _ in range(_MAX_ROUNDS):
            n_pieces = _label(state, level, neighbors, labels, (members, starts))
            if n_pieces == 1:
                break
            if n_pieces == 0:
                _set(state, reluctance, next_tied, int(rng.random() * n_sites), level, _BRIDGE_RISE)
                continue
            costs = np.zeros(n_pieces, dtype=np.int64)  # of removing each piece
            for site in members[: starts[n_pieces]]:
                costs[labels[site]] += _cost(reluctance, site, unit)
            main = costs.argmax()
            if not may_bridge:
                costs[:] = 1
            for site in members[starts[main] : starts[main + 1]]:
                tied = next_tied[site]
                while labels[tied] != main:  # removing an image of the main piece removes that too
                    costs[labels[tied]], tied = 2**62, next_tied[tied]

            for piece in range(n_pieces):
                sites = members[starts[piece] : starts[piece + 1]]
                if piece == main or state[sites[0]] != level:
                    continue
                # Dijkstra's search for the cheapest path to another piece; ties fall at random.
                n_searches += 1
                queue = [(0.0, np.int64(0))][:0]
                for site in sites:
                    queue.append((0.0, np.int64(site)))
                    reached_in[site] = n_searches
                end, background = np.int64(-1), level
                while queue and end < 0 and queue[0][0] < costs[piece]:
                    distance, site = heappop(queue)
                    for side in range(unit):
                        neighbor = np.int64(neighbors[site, side])
                        if reached_in[neighbor] == n_searches:
                            continue
                        if state[neighbor] == level:
                            end = site
                            break
                        background = state[neighbor] if background == level else background
                        reached_in[neighbor], came_from[neighbor] = n_searches, site
                        step = _cost(reluctance, neighbor, unit) + 0.01 * rng.random()
                        heappush(queue, (distance + step, neighbor))
                if end < 0:
                    for site in sites:
                        _set(state, reluctance, next_tied, site, background, 1)
                while end >= 0 and labels[end] != piece:
                    _set(state, reluctance, next_tied, end, level, _BRIDGE_RISE)
                    end = came_from[end]


@_inline
def _facing_corner(state: Table, neighbors: Table, site: int, side: int, size: int) -> int:
    """Return a site whose corner faces that of `site`, below it and nearer than `size`, or -1.

    `side` is the column of `neighbors` that leads sideways to it: 2 for right, or 3 for left.
    """
    level, row = state[neighbors[site, 0]], site
    if level == state[site] or level != state[neighbors[site, side]]:
        return -1
    for down in range(size):
        if neighbors[row, 0] == row:
            break
        row = other = neighbors[row, 0]
        for across in range(size):
            if neighbors[other, side] == other or down**2 + across**2 >= size**2:
                break
            other, before = neighbors[other, side], other
            if state[other] != level and state[before] == state[neighbors[other, 1]] == level:
                return other
    return -1


@_kernel
def has_neck(states: Table, level: int, size: int, neighbors: Table) -> Table:
    """Return whether two corners are nearer than `size` across `level` (-1: any) in each state."""
    found = np.zeros(len(states), dtype=np.bool_)
    for row in range(len(states)):
        state = states[row]
        for site in range(len(state)):
            if level < 0 or state[neighbors[site, 0]] == level:
                for side in range(2, 4):
                    found[row] |= _facing_corner(state, neighbors, site, side, size) >= 0
    return found


@_kernel
def widen_necks(
    states: Table,
    reluctances: Table,
    level: int,
    size: int,
    neighbors: Table,
    next_tied: Table,
    rng: np.random.Generator,
) -> None:
    """Fill in the less reluctant of each two corners that `has_neck` finds, in place."""
    for row in range(len(states)):
        state, reluctance = states[row], reluctances[row]
        for _ in range(_MAX_ROUNDS):
            is_changed = False
            for site in range(len(state)):
                for side in range(2, 4):
                    between = state[neighbors[site, 0]]
                    other = _facing_corner(state, neighbors, site, side, size)
                    if other >= 0 and (level < 0 or between == level):
                        is_other = reluctance[other] + rng.random() < reluctance[site] + 0.5
                        _set(state, reluctance, next_tied, other if is_other else site, between, 2)
                        is_changed = True
            if not is_changed:
                break
