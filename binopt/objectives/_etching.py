"""Moving the edges of a mask by a bias that need not be a whole number of pixels.

A positive bias is over-etching: each edge of the solid recedes by it (a morphological erosion).
A negative one makes the solid grow (a dilation).
"""

import numpy as np
from numpy.typing import NDArray

from binopt.objectives._types import Reals

_GRID_NM = 0.01  # a grating's edges are rounded to this; narrower cells are ill-conditioned


def etch_mask(solid: NDArray[np.bool_], bias: float) -> Reals:
    """Return the solid share of each pixel after etching by `bias` pixels along every axis.

    The border of the array is not an edge.
    """
    all_edges = []
    for axis, n in enumerate(solid.shape):
        edges, etched = _etch(np.arange(n + 1.0), np.moveaxis(solid, axis, -1), bias)
        solid = np.moveaxis(etched, -1, axis)
        all_edges.append(edges)
    fill = solid.astype(float)
    for axis, edges in enumerate(all_edges):
        parts = np.moveaxis(fill, axis, -1) * np.diff(edges)
        starts = np.searchsorted(edges, np.arange(edges[-1]))
        fill = np.moveaxis(np.add.reduceat(parts, starts, axis=-1), -1, axis)
    return fill.clip(0, 1)


def etch_grating(
    cells_nm: Reals, solid: NDArray[np.bool_], bias_nm: float
) -> tuple[Reals, NDArray[np.bool_]]:
    """Return the widths of new cells across a period, and which of them are solid in each row."""
    period = cells_nm.sum()
    tiled = np.append(0, np.tile(cells_nm, 3).cumsum()) - period
    edges, etched = _etch(tiled, np.tile(solid, 3), bias_nm)
    moved = edges[1:-1][np.diff(etched).any(axis=0)]
    # The old edges stay in the mesh, unless a moved one is near.
    gaps = np.abs(tiled[:, None] - moved).min(axis=1, initial=np.inf)
    kept = np.round(np.append(moved, tiled[gaps > cells_nm.min() / 2]) / _GRID_NM) * _GRID_NM
    mesh = np.concatenate([[0], np.unique(kept[(kept > 0) & (kept < period - _GRID_NM)]), [period]])
    return np.diff(mesh), etched[:, np.searchsorted(edges, _midpoints(mesh)) - 1]


def _etch(edges: Reals, solid: NDArray[np.bool_], bias: float) -> tuple[Reals, NDArray[np.bool_]]:
    """Etch along the last axis, whose cells lie between `edges`. Return finer edges and cells."""
    finer = np.unique(np.concatenate([edges, edges - bias, edges + bias]).round(9))
    finer = np.unique(finer.clip(edges[0], edges[-1]))
    middles = _midpoints(finer)
    first, last = (
        np.searchsorted(edges[1:-1], middles + offset) for offset in (-abs(bias), abs(bias))
    )
    # A new cell belongs to the growing phase if any old cell within the bias does.
    grows = solid if bias < 0 else ~solid
    counts = np.insert(grows.cumsum(axis=-1), 0, 0, axis=-1)
    return finer, (counts[..., last + 1] > counts[..., first]) == (bias < 0)


def _midpoints(edges: Reals) -> Reals:
    return (edges[:-1] + edges[1:]) / 2
