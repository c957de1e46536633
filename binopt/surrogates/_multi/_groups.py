"""Groups of correlated columns, such as the parts of a spectrum. Columns are standardised."""

import numpy as np

from binopt.surrogates._gp._parameters import Array

# All from our own tuning.
MAX_GROUPS = 32
ALIKE = 0.995  # the squared correlation from which two columns need no separate groups
MAX_COMPONENTS, LEAST_SHARE = 16, 1e-3  # of a group's principal components, and of its variance


def choose_centres(targets: Array) -> list[int]:
    """Return columns that are as little correlated as possible (farthest-point sampling)."""
    likeness = np.where(targets.any(axis=0), 0.0, 1.0)
    centres: list[int] = []
    while not centres or (len(centres) < MAX_GROUPS and likeness.min() < ALIKE):
        centres.append(int(likeness.argmin()))
        likeness = np.maximum(likeness, (targets[:, centres[-1]] @ targets / len(targets)) ** 2)
        likeness[centres[-1]] = 1
    return centres


def group_columns(targets: Array, centres: list[int]) -> list[Array]:
    """Return, for each centre, the columns that are more correlated with it than with another."""
    nearest = np.abs(targets[:, centres].T @ targets).argmax(axis=0)
    nearest[centres] = np.arange(len(centres))
    return [np.flatnonzero(nearest == index) for index in range(len(centres))]


def principal_components(targets: Array) -> tuple[Array, Array]:
    """Return the leading scores and basis vectors, whose product is about `targets`."""
    left, sizes, basis = np.linalg.svd(targets, full_matrices=False)
    count = np.clip(np.sum(sizes**2 > LEAST_SHARE * np.sum(sizes**2)), 1, MAX_COMPONENTS)
    return left[:, :count] * sizes[:count], basis[:count]
