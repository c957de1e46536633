"""The spectrum of an optical design, with its target."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from binopt.objectives import Grating, GratingDiode, MultilayerFilter
from binopt.plots._studies import winner
from binopt.plots._style import BESIDE, BLACK, axes, integer_ticks, legend, literal, next_series
from binopt.space import Design

MAX_ANGLES = 4  # drawn as lines of their own
DIODE_SPAN = np.linspace(0.8, 1.2, 41)  # of its wavelength
Optics = MultilayerFilter | Grating | GratingDiode


def plot_spectrum(
    x: Any,
    problem: Optics,
    *,
    wavelengths_nm: ArrayLike | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the spectrum of a design, and the target. Call it again to add another design.

    A coating shows its quantity at each angle, or over more than four their mean and range, above
    the weighting. With one wavelength it is drawn against the angle. A diode shows its forward
    and its backward transmittance. A grating shows the power in each diffraction order, or
    with `wavelengths_nm` that in its chosen order against the wavelength.

    Parameters
    ----------
    x : design, result or optimizer
        A study stands for its best design.
    problem : MultilayerFilter, Grating or GratingDiode
        What simulates it.
    wavelengths_nm : array-like, optional
        By default a coating's own, or within 20% of a diode's as far as its materials are known.
    label : str, optional
        Names the design in the legend.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    if not isinstance(problem, Optics):
        raise TypeError(
            "A spectrum needs a MultilayerFilter, a Grating or a GratingDiode, not "
            f"{type(problem).__name__}."
        )
    names = [] if label is None else [literal(label)]
    wavelengths = None if wavelengths_nm is None else np.unique(wavelengths_nm)
    if isinstance(problem, GratingDiode):
        ax = _draw_diode(ax, problem, winner(x), wavelengths, names)
    elif isinstance(problem, Grating):
        ax = _draw_grating(ax, problem, winner(x), wavelengths, names)
    else:
        ax = _draw_coating(ax, problem, winner(x), wavelengths, names)
    ax.set_ylim(-0.03, 1.03)
    legend(ax, **BESIDE)
    return ax


def _draw_coating(
    ax: Axes | None, coating: MultilayerFilter, x: Design, wavelengths: Any, names: list[str]
) -> Axes:
    angles, own = np.ravel(coating.angle_deg), coating.wavelengths_nm
    shares = coating.spectrum(x, wavelengths).reshape(len(angles), -1)
    target, weighting = (
        np.broadcast_to(each, (len(angles), len(own)))
        for each in (coating.target, coating.weighting / coating.weighting.max())
    )
    along, axis = own if wavelengths is None else wavelengths, "wavelength (nm)"
    tilts = [f"{angle:g}°" for angle in angles]
    if wavelengths is None and len(own) == 1 < len(angles):
        shares, target, weighting, tilts = shares.T, target.T, weighting.T, [f"{own[0]:g} nm"]
        along, own, axis = angles, angles, "angle of incidence (°)"

    ax = axes(ax)
    if not _has_target(ax):
        order = np.argsort(own)
        if np.ptp(weighting):
            scaled = weighting.mean(axis=0)[order]
            ax.fill_between(own[order], scaled, color="0.88", lw=0, label="weighting, scaled")
        for number, row in enumerate(np.unique(target, axis=0)[:, order]):
            name = None if number else "target"
            ax.plot(own[order], row, ":", color=BLACK, marker=_marker(own), label=name)

    order = np.argsort(along)
    along, shares = along[order], shares[:, order]
    if len(shares) > MAX_ANGLES:
        band = shares.min(axis=0), shares.max(axis=0)
        ax.fill_between(along, *band, color=next_series(ax)["color"], alpha=0.2, linewidth=0)
        shares, tilts = shares.mean(axis=0, keepdims=True), [f"{len(shares)} angles: mean, range"]
    for row, tilt in zip(shares, tilts, strict=True):
        name = ", ".join(names + [tilt] * (len(angles) > 1)) or "design"
        style = next_series(ax)
        style.update(linestyle="-", linewidth=1.2, marker=_marker(along))
        ax.plot(along, row, label=name, **style)
    is_polarized = coating.polarization != "unpolarized" and angles.any()
    ax.set(xlabel=axis, ylabel=coating.quantity + f" ({coating.polarization})" * bool(is_polarized))
    return ax


def _draw_diode(
    ax: Axes | None, diode: GratingDiode, x: Design, wavelengths: Any, names: list[str]
) -> Axes:
    if wavelengths is None:
        media = diode.metal, diode.dielectric, diode.spacer, diode.cover, diode.substrate
        lows, highs = zip(*(medium.range_nm for medium in media), strict=True)
        wavelengths = np.unique((diode.wavelength_nm * DIODE_SPAN).clip(max(lows), min(highs)))
    forward, backward = diode.transmittance(x, wavelengths)

    ax = axes(ax)
    if not _has_target(ax):
        ax.plot(diode.wavelength_nm, 1, "v", color=BLACK, label="target, forward")
        ax.plot(diode.wavelength_nm, 0, "^", color=BLACK, label="target, backward")
    style = next_series(ax)
    style.update(linestyle="-", marker=_marker(wavelengths))
    ax.plot(wavelengths, forward, label=", ".join([*names, "forward"]), **style)
    style.update(linestyle="--", gid=None)
    ax.plot(wavelengths, backward, label=", ".join([*names, "backward"]), **style)
    ax.set(xlabel="wavelength (nm)", ylabel=f"transmittance ({diode.polarization})")
    return ax


def _draw_grating(
    ax: Axes | None, grating: Grating, x: Design, wavelengths: Any, names: list[str]
) -> Axes:
    sides = ["transmitted", "reflected"][:: 1 if grating.quantity == "transmittance" else -1]
    if wavelengths is None:
        result, target = grating.diffraction(x), float(grating.order)
        along, curves = result.orders, [getattr(result, side) for side in sides]
        labels = {"xlabel": "diffraction order", "ylabel": "share of the incident power"}
    else:
        results = [grating.diffraction(x, wavelength) for wavelength in wavelengths]
        powers = [getattr(each, sides[0])[each.orders == grating.order].sum() for each in results]
        along, curves, target = wavelengths, [powers], grating.wavelength_nm
        labels = {"xlabel": "wavelength (nm)", "ylabel": f"power in order {grating.order:+d}"}

    ax = axes(ax)
    if not _has_target(ax):
        ax.plot(target, 1, "v", color=BLACK, label=f"target, {sides[0]}")
    style = next_series(ax)
    style.update(linestyle="-", marker=_marker(along))
    if wavelengths is None:
        style.update(linestyle="none", marker="o")
        integer_ticks(ax.xaxis)
    for side, curve in zip(sides, curves, strict=False):
        ax.plot(along, curve, label=", ".join([*names, side]), **style)
        style.update(marker="x", gid=None)
    ax.set(**labels)
    return ax


def _has_target(ax: Axes) -> bool:
    return any(str(line.get_label()).startswith("target") for line in ax.lines)


def _marker(points: Any) -> str:
    """Return a marker if there are so few points that a bare line would mislead."""
    return "o" if len(points) < 10 else ""
