"""The compiled repair of designs that miss the bounds of `Sums`, whose fields it takes.

The miss of a design is how far its sums are outside their bounds, all added up.
"""

from typing import Any, TypeAlias

import numpy as np
from numba import njit
from numpy.typing import NDArray

from binopt._jit import cached_njit

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]

_MAX_KICKS = 200
_MAX_ANSWERS = 128  # sites tried in answer to one kick
_UPHILL_SHARE = 0.05  # of the kicks that made things worse, which are kept to leave a dead end

# These allocate nothing, and counting references to their arrays would take most of the time.
_inline = njit(forceinline=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]


@_inline
def _term(terms: Any, site: int, level: float, rule: int) -> float:
    table, slopes, n_tabled, least, _, _ = terms
    if n_tabled[site]:
        return table[site, int(level - least[site]), rule]
    return slopes[site, rule] * level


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
    terms: Any, bounds: Any, totals: Floats, site: int, old: float, miss: float, luck: float
) -> tuple[float, float]:
    """Return the level of `site` with the least miss, and that miss. `luck` breaks ties."""
    _, slopes, n_tabled, least, most, is_whole = terms
    low, high, tolerance = bounds
    best, n_levels = old, n_tabled[site]
    n_tries = n_levels if n_levels else 2 * len(totals)
    first = int(luck * n_levels)
    for attempt in range(n_tries):
        if n_levels:
            new = least[site] + first + attempt - n_levels * (first + attempt >= n_levels)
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
def _draw(sites: Integers, n_drawn: int, luck: float) -> tuple[int, float]:
    """Make one step of a shuffle; return the site, and what is left of the random number."""
    position = luck * (len(sites) - n_drawn)
    other = n_drawn + int(position)
    sites[n_drawn], sites[other] = sites[other], sites[n_drawn]
    return sites[n_drawn], position - int(position)


@cached_njit(nogil=True, error_model="numpy")
def restore(
    levels: Floats,
    reluctance: NDArray[np.uint8],
    table: Floats,
    slopes: Floats,
    n_tabled: Integers,
    least: Floats,
    most: Floats,
    is_whole: NDArray[np.bool_],
    involved: Integers,
    low: Floats,
    high: Floats,
    tolerance: Floats,
    rng: np.random.Generator,
) -> NDArray[np.bool_]:
    """Bring each row of `levels` within the bounds, in place, and return where that worked."""
    terms, bounds = (table, slopes, n_tabled, least, most, is_whole), (low, high, tolerance)
    holds = np.ones(len(levels), dtype=np.bool_)
    sites, totals = involved.copy(), np.empty(len(low))
    for row in range(len(levels)):
        state = levels[row]
        for rule in range(len(totals)):
            total = 0.0
            for site in range(len(state)):
                total += _term(terms, site, state[site], rule)
            totals[rule] = total
        miss = _miss(terms, bounds, totals, 0, state[0], state[0])

        # Take every change of one site that helps. That mends any counts, in the fewest changes.
        allowed = 0
        while miss and allowed < 256:
            next_allowed = 256
            for n_drawn in range(len(sites)):
                site, luck = _draw(sites, n_drawn, rng.random())
                if reluctance[row, site] > allowed:
                    next_allowed = min(next_allowed, int(reluctance[row, site]))
                    continue
                new, miss = _best_level(terms, bounds, totals, site, state[site], miss, luck)
                _set(terms, totals, state, site, new)
                if not miss:
                    break
            allowed = next_allowed

        # Tight sums need pairs: kick one site at random, and answer with the best other one.
        for _ in range(_MAX_KICKS if len(sites) else 0):
            if not miss:
                break
            kicked, luck = _draw(sites, 0, rng.random())
            old, span = state[kicked], most[kicked] - least[kicked]
            if n_tabled[kicked]:
                new = least[kicked] + (old - least[kicked] + 1 + int(luck * span)) % (span + 1)
            else:
                size = span * 1e-3**luck
                size = np.ceil(size) if is_whole[kicked] else size
                new = old + (size if rng.random() < 0.5 else -size)
                new = min(max(new, least[kicked]), most[kicked])
            new_miss = _miss(terms, bounds, totals, kicked, old, new)
            _set(terms, totals, state, kicked, new)
            answer, answer_level = kicked, new
            for n_drawn in range(1, min(len(sites), _MAX_ANSWERS)):
                if not new_miss:
                    break
                site, luck = _draw(sites, n_drawn, rng.random())
                new, new_miss = _best_level(
                    terms, bounds, totals, site, state[site], new_miss, luck
                )
                if new != state[site]:
                    answer, answer_level = site, new
            if new_miss <= miss or rng.random() < _UPHILL_SHARE:
                _set(terms, totals, state, answer, answer_level)
                miss = new_miss
            else:
                _set(terms, totals, state, kicked, old)
        holds[row] = not miss
    return holds
