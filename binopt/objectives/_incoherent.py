"""Stacks with thick layers, in which reflections add in power and not in amplitude.

The thick layers divide the stack into coherent groups, each known by its R and T from both sides
(Katsidis and Siapkas, Appl. Opt. 41, 3978, 2002). The repeated reflections between two groups are
a geometric series.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from binopt.objectives._types import Reals


class Response(NamedTuple):
    """What a stack does to incident waves of unit power. The last axis runs over the waves."""

    reflectance: Reals
    fluxes: Reals  # the net power through each face, incident side first; the last one is T


def combine(
    forward: Sequence[Response], backward: Sequence[Response], attenuations: Sequence[Reals]
) -> Response:
    """Return the response of coherent groups with a thick layer between each two.

    `forward` has the response of every group, and `backward` that of all but the last to light
    from behind. `attenuations` is the single-pass transmittance of each thick layer.
    """
    # From the back: what the rest of the stack returns to each group, and the series' sum.
    reflectance, steps = forward[-1].reflectance, []
    for ahead, behind, passing in reversed(
        list(zip(forward, backward, attenuations, strict=False))
    ):
        returned = passing**2 * reflectance
        # The denominator is 0 only between two total reflections, where nothing enters.
        entering = ahead.fluxes[-1] / np.maximum(1 - behind.reflectance * returned, 1e-15)
        reflectance = ahead.reflectance + entering * returned * behind.fluxes[-1]
        steps.append((ahead, behind, entering * returned, entering * passing))

    # From the front: each group is lit from both sides.
    incident, fluxes = np.ones_like(reflectance), []
    for ahead, behind, from_behind, onward in reversed(steps):
        fluxes.append(incident * (ahead.fluxes - from_behind * behind.fluxes[::-1]))
        incident = incident * onward
    return Response(reflectance, np.vstack([*fluxes, incident * forward[-1].fluxes]))
