"""When a space counts as large, so that searches take shorter steps and limit their effort."""

from binopt.space import Space

_LARGE_ABOVE = 128  # sites; from our own tuning


def oversize(space: Space) -> float:
    """Return the number of sites divided by 128, and at least 1."""
    return max(1.0, space.n_sites / _LARGE_ABOVE)


def is_large(space: Space) -> bool:
    """Return whether the space has more than 128 sites."""
    return oversize(space) > 1
