"""The compiled repair of designs under `Sums`, and the random walk within them.

The miss of a design is the total distance of its sums from their bounds. `sums` is passed as a
plain tuple, which numba dispatches on faster than on a named one.
"""

from typing import Any, TypeAlias

import numpy as np
from numba import njit
from numpy.typing import NDArray

from binopt._jit import cached_njit

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]

_MAX_PAIRS = 200  # moves of two sites that are tried on one design
_MAX_PARTNERS = 128  # sites tried as the second of a pair
_UPHILL_SHARE = 0.05  # of the pair moves that increase the miss, kept to leave a local minimum

# These allocate nothing, and counting references to their arrays would take most of the time.
_inline = njit(forceinline=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]


@_inline
def _term(terms: Any, site: int, level: float, rule: int) -> float:
    table, slopes, n_tabled, least, _, _, counted = terms
    if n_tabled[site]:
        return table[site, int(level - least[site]), rule]
    return slopes[site, rule] * level + (level == counted[site, rule])


@_inline
def _miss(terms: Any, bounds: Any, totals: Floats, site: int, old: float, new: float) -> float:
    """Return the miss if `site` went from level `old` to `new`."""
    low, high, tolerance = bounds
    miss = 0.0
    for rule in range(len(totals)):
        total = totals[rule] + (_term(terms, site, new, rule) - _term(terms, site, old, rule))
        # The other half of the tolerance is left for the rounding of reals.
        miss += max(0.0, max(low[rule] - total, total - high[rule]) - tolerance[rule] / 2)
    return miss


@_inline
def _set(terms: Any, totals: Floats, state: Floats, site: int, new: float) -> None:
    for rule in range(len(totals)):
        totals[rule] += _term(terms, site, new, rule) - _term(terms, site, state[site], rule)
    state[site] = new


@_inline
def _best_level(
    terms: Any, bounds: Any, totals: Floats, site: int, old: float, miss: float, uniform: float
) -> tuple[float, float]:
    """Return the level of `site` with the least miss, and that miss. `uniform` breaks ties."""
    _, slopes, n_tabled, least, most, is_whole, counted = terms
    low, high, tolerance = bounds
    best, n_levels = old, n_tabled[site]
    n_tries = n_levels if n_levels else 2 * len(totals)
    first = int(uniform * n_levels)
    for attempt in range(n_tries):
        if n_levels:
            new = least[site] + first + attempt - n_levels * (first + attempt >= n_levels)
        elif not np.isnan(counted[site, attempt // 2]):
            new = counted[site, attempt // 2]
        else:  # a number goes just inside the bound of one rule, rounded down or up
            rule = attempt // 2
            if slopes[site, rule] == 0:
                continue
            margin = min(2 * tolerance[rule], (high[rule] - low[rule]) / 2)
            aim = min(max(totals[rule], low[rule] + margin), high[rule] - margin)
            new = old + (aim - totals[rule]) / slopes[site, rule]
            if is_whole[site]:
                new = np.floor(new) + attempt % 2
            new = min(max(new, least[site]), most[site])
        if new != old:
            new_miss = _miss(terms, bounds, totals, site, old, new)
            if new_miss < miss * (1 - 1e-13):
                best, miss = new, new_miss
    return best, miss


@_inline
def _draw(sites: Integers, n_drawn: int, uniform: float) -> tuple[int, float]:
    """Make one step of a shuffle; return the site, and what is left of the random number."""
    position = uniform * (len(sites) - n_drawn)
    other = n_drawn + int(position)
    sites[n_drawn], sites[other] = sites[other], sites[n_drawn]
    return sites[n_drawn], position - int(position)


@_inline
def _sum_up(terms: Any, totals: Floats, state: Floats) -> None:
    for rule in range(len(totals)):
        total = 0.0
        for site in range(len(state)):
            total += _term(terms, site, state[site], rule)
        totals[rule] = total


@njit
def _unpack(sums: Any) -> tuple[Any, Any]:
    table, slopes, n_tabled, least, most, is_whole, _, low, high, tolerance, counted, _, _ = sums
    return (table, slopes, n_tabled, least, most, is_whole, counted), (low, high, tolerance)


@cached_njit(nogil=True, error_model="numpy")
def restore(
    levels: Floats,
    reluctance: NDArray[np.uint8],
    sums: Any,
    involved: Integers,
    rng: np.random.Generator,
) -> NDArray[np.bool_]:
    """Bring each row of `levels` within the bounds, in place, and return where that worked."""
    terms, bounds = _unpack(sums)
    _, _, n_tabled, least, most, is_whole, _ = terms
    holds = np.ones(len(levels), dtype=np.bool_)
    sites, totals = involved.copy(), np.empty(len(bounds[0]))
    for row in range(len(levels)):
        state = levels[row]
        _sum_up(terms, totals, state)
        miss = _miss(terms, bounds, totals, 0, state[0], state[0])

        # Greedy changes of single sites repair any counts, with the fewest changes.
        allowed = 0
        while miss and allowed < 256:
            next_allowed = 256
            for n_drawn in range(len(sites)):
                site, uniform = _draw(sites, n_drawn, rng.random())
                if reluctance[row, site] > allowed:
                    next_allowed = min(next_allowed, int(reluctance[row, site]))
                    continue
                new, miss = _best_level(terms, bounds, totals, site, state[site], miss, uniform)
                _set(terms, totals, state, site, new)
                if not miss:
                    break
            allowed = next_allowed

        # Tight sums need pair moves: change one site at random, then the best second one.
        for _ in range(_MAX_PAIRS if len(sites) else 0):
            if not miss:
                break
            first, uniform = _draw(sites, 0, rng.random())
            old, span = state[first], most[first] - least[first]
            if n_tabled[first]:
                new = least[first] + (old - least[first] + 1 + int(uniform * span)) % (span + 1)
            else:
                size = span * 1e-3**uniform
                size = np.ceil(size) if is_whole[first] else size
                new = old + (size if rng.random() < 0.5 else -size)
                new = min(max(new, least[first]), most[first])
            new_miss = _miss(terms, bounds, totals, first, old, new)
            _set(terms, totals, state, first, new)
            second, second_level = first, new
            for n_drawn in range(1, min(len(sites), _MAX_PARTNERS)):
                if not new_miss:
                    break
                site, uniform = _draw(sites, n_drawn, rng.random())
                new, new_miss = _best_level(
                    terms, bounds, totals, site, state[site], new_miss, uniform
                )
                if new != state[site]:
                    second, second_level = site, new
            if new_miss <= miss or rng.random() < _UPHILL_SHARE:
                _set(terms, totals, state, second, second_level)
                miss = new_miss
            else:
                _set(terms, totals, state, first, old)
        holds[row] = not miss
    return holds


@cached_njit(nogil=True, error_model="numpy")
def hit_and_run(
    levels: Floats,
    sums: Any,
    offsets: Floats,
    sites: Integers,
    changes: Floats,
    rates: Floats,
    n_steps: int,
    rng: np.random.Generator,
) -> None:
    """Walk each feasible row of `levels` in place; see `HitAndRun`."""
    terms, bounds = _unpack(sums)
    _, _, _, least, most, is_whole, _ = terms
    low, high, tolerance = bounds
    totals, old = np.empty(len(low)), np.empty(sites.shape[1])
    for row in range(len(levels)):
        state = levels[row]
        _sum_up(terms, totals, state)
        for _ in range(n_steps):
            way = int(rng.random() * len(sites))
            # The allowed segment is from `start` to `stop` times the direction.
            start, stop, whole, lead = -np.inf, np.inf, False, -1
            for i in range(len(old)):
                site, change = sites[way, i], changes[way, i]
                old[i] = state[site]
                if change != 0:
                    a, b = (least[site] - old[i]) / change, (most[site] - old[i]) / change
                    start, stop = max(start, min(a, b)), min(stop, max(a, b))
                    whole = whole or is_whole[site]
                    if not np.isnan(offsets[site]):
                        lead = i
            for rule in range(len(totals)):
                rate = rates[way, rule]
                if rate != 0:
                    slack = tolerance[rule] / 4 if whole else 0.0
                    a = (low[rule] - slack - totals[rule]) / rate
                    b = (high[rule] + slack - totals[rule]) / rate
                    start, stop = max(start, min(a, b)), min(stop, max(a, b))
            if whole:
                start, stop = np.ceil(start) - 0.5, np.floor(stop) + 0.5
            if start >= stop:
                continue
            if lead < 0:
                length = start + (stop - start) * rng.random()
            else:  # log-uniform in one site that has a logarithmic scale
                here, change = old[lead] + offsets[sites[way, lead]], changes[way, lead]
                a, b = max(here + start * change, 1e-300), max(here + stop * change, 1e-300)
                length = (a * (b / a) ** rng.random() - here) / change
            if whole:
                length = np.rint(length)

            odds = 1.0  # the Metropolis ratio for the other sites that have such a scale
            for i in range(len(old)):
                site = sites[way, i]
                new = min(max(old[i] + length * changes[way, i], least[site]), most[site])
                _set(terms, totals, state, site, new)
                if i != lead and not np.isnan(offsets[site]):
                    odds *= (old[i] + offsets[site]) / (new + offsets[site])
            misses = _miss(terms, bounds, totals, 0, state[0], state[0]) > 0
            if misses or (odds < 1 and rng.random() > odds):
                for i in range(len(old)):
                    _set(terms, totals, state, sites[way, i], old[i])
