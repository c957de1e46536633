"""A coating whose spectrum should follow a target."""

from collections.abc import Iterable
from functools import partialmethod
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from binopt.objectives import _spectra
from binopt.objectives._checks import angles, check_in_nm, count, numbers, positive, thicknesses
from binopt.objectives._curve import Curve
from binopt.objectives._material import (
    MaterialLike,
    as_material,
    lossless_index,
    with_distinct_names,
)
from binopt.objectives._problem import Problem
from binopt.objectives._transfer_matrix import QUANTITIES, StackSolver
from binopt.objectives._types import FilePath, Reals
from binopt.space import Categorical, Design, Levels, Real, Values

MAX_SAMPLES = 2_000_000  # media × angles × wavelengths; each takes some 400 bytes
_COHERENT_WAVELENGTHS = 50
_SOLAR_NM = np.arange(300.0, 2501.0)
_VISIBLE_NM = (400.0, 750.0)
_POLARIZATIONS = {"unpolarized": ["TE", "TM"], "TE": ["TE"], "s": ["TE"], "TM": ["TM"], "p": ["TM"]}


class MultilayerFilter(Problem):
    """Choose the layers of a coating so that its spectrum follows a target.

    The value is 10 Σ [S (X − target)]² / Σ S² over all wavelengths and angles, where S is the
    weighting and X the coherent transmittance, reflectance or absorptance. By default the coating
    should pass visible light and reflect the rest of the sun's.

    Parameters
    ----------
    materials : sequence of Material or complex
        What a layer can be made of. A design holds their names, starting on the incident side.
    n_layers : int
        The number of layers.
    layer_nm : float, sequence of float or Real, optional
        The thickness of every layer, or of each, or the range that each is chosen from.
    thickness_nm : float, default=1200
        Instead of `layer_nm`: the thickness of the whole stack, in equal layers.
    incident, substrate : Material or complex, default=1.0 and 1.45
        The half-spaces that the light comes from and goes into. Only the second may absorb.
    wavelengths_nm : array-like, optional
        By default those of the target's file, or else 300, 301, … 2500.
    quantity : {"transmittance", "reflectance", "absorptance"}, default="transmittance"
        What should follow the target.
    target : float, array-like or path, optional
        Shares from 0 to 1: one for all, one a wavelength, an array of (angles, wavelengths), or a
        table in a file, which is interpolated.
    band_nm : (float, float) or a list of those, default=(400, 750)
        Instead of `target`: where it is 1, ends included. It is 0 elsewhere.
    weighting : {"solar", "uniform"}, array-like or path, default="solar"
        S, which multiplies the error before that is squared. Arrays and files are as for `target`.
        "solar" is the global-tilt spectrum of ASTM G173, known from 280 to 4,000 nm.
    angle_deg : float or sequence of float, default=0
        The angles from the normal, in the incident medium.
    polarization : {"unpolarized", "TE", "TM", "s", "p"}, default="unpolarized"
        The first takes the mean of the other two spectra; s is TE and p is TM.

    Attributes
    ----------
    space : Categorical or Space
        The names of the materials, in shape ``(n_layers,)``. With a range of thicknesses, a dict
        of those as ``"material"`` and of a `Real` of that shape as ``"thickness_nm"``.
    wavelengths_nm, target, weighting : ndarray
        Where the spectra are sampled, and the target and S there.
    thickness_nm : float or None
        That of the whole stack, if it is fixed.

    Examples
    --------
    A quarter-wave layer of index √1.45 reflects nothing at 600 nm:

    >>> from binopt.objectives import Material
    >>> n = 1.45**0.5
    >>> coating = MultilayerFilter([Material.constant(n, name="AR")], 1, layer_nm=150 / n)
    >>> coating.reflectance(["AR"], [300, 600]).round(4)
    array([0.0337, 0.    ])
    """

    def __init__(
        self,
        materials: Iterable[MaterialLike],
        n_layers: int,
        *,
        layer_nm: ArrayLike | Real | None = None,
        thickness_nm: float | None = None,
        incident: MaterialLike = 1.0,
        substrate: MaterialLike = 1.45,
        wavelengths_nm: ArrayLike | None = None,
        quantity: str = "transmittance",
        target: ArrayLike | FilePath | None = None,
        band_nm: ArrayLike | None = None,
        weighting: ArrayLike | FilePath = "solar",
        angle_deg: ArrayLike = 0.0,
        polarization: str = "unpolarized",
    ) -> None:
        self.materials = with_distinct_names(materials)
        self.n_layers = count("n_layers", n_layers, 10_000)
        self.incident, self.substrate = as_material(incident), as_material(substrate)
        self.layer_nm, self.thickness_nm = _layers(layer_nm, thickness_nm, self.n_layers)
        labels = [material.name for material in self.materials]
        if twice := [label for label in labels if labels.count(label) > 1]:
            raise ValueError(f"Two materials are called {twice[0]!r}; give one another name=.")
        names = Categorical(labels, shape=n_layers)
        is_free = isinstance(self.layer_nm, Real)
        self.space = {"material": names, "thickness_nm": self.layer_nm} if is_free else names

        self.quantity, self.polarization = _checked_quantity(quantity), polarization
        if target is not None and band_nm is not None:
            raise ValueError("Give target or band_nm, not both.")
        spectrum = (
            _spectra.read_spectrum(target, quantity)
            if isinstance(target, str | PathLike)
            else target
        )
        if wavelengths_nm is None:
            wavelengths_nm = (
                _spectra.samples(spectrum) if isinstance(spectrum, Curve) else _SOLAR_NM
            )
        self.wavelengths_nm = _axis("wavelengths_nm", wavelengths_nm)
        self.angle_deg = angles(angle_deg)
        n_angles = len(_axis("angle_deg", angle_deg))
        self._solver = self._make_solver(self.wavelengths_nm, self.angle_deg, polarization)
        thickest = self.layer_nm.high if isinstance(self.layer_nm, Real) else self.layer_nm.max()
        if thickest > _COHERENT_WAVELENGTHS * self.wavelengths_nm.min():
            raise ValueError(
                f"A layer of {thickest:g} nm is over {_COHERENT_WAVELENGTHS} wavelengths thick, "
                "too thick to be treated as coherent. Make it the substrate."
            )

        if spectrum is None:
            spectrum = _spectra.band(
                _VISIBLE_NM if band_nm is None else band_nm, self.wavelengths_nm
            )
        self.target = _spectra.checked_target(spectrum, self.wavelengths_nm, n_angles)
        self.weighting = _spectra.checked_weighting(weighting, self.wavelengths_nm, n_angles)
        squares = (self.weighting / self.weighting.max()) ** 2
        squares = np.broadcast_to(squares, (n_angles, len(self.wavelengths_nm))).ravel()
        self._weights = 10 * squares / squares.sum()
        self._chunk_size = 1 + 70_000 // (len(squares) + self.n_layers)

    @property
    def irradiance(self) -> Reals:
        """Sunlight at `wavelengths_nm`: the global-tilt spectrum of ASTM G173, in W / (m² nm)."""
        return _spectra.sunlight()(self.wavelengths_nm)

    @property
    def ideal_transmittance(self) -> Reals:
        """The `target`, where that is a transmittance."""
        if self.quantity != "transmittance":
            raise AttributeError(f"This coating aims at a {self.quantity}; see its target.")
        return self.target

    def layers(self, design: Design) -> list[tuple[str, float]]:
        """Return the material's name and the thickness in nm of each layer, incident side first."""
        [stack], [layers_nm] = self._stacks(self.space.levels([design]))
        names = [self.materials[level].name for level in stack]
        return list(zip(names, layers_nm.tolist(), strict=True))

    def spectrum(
        self,
        design: Design,
        wavelength_nm: ArrayLike | None = None,
        *,
        angle_deg: ArrayLike | None = None,
        polarization: str | None = None,
        quantity: str | None = None,
    ) -> Reals:
        """Return a share of the incident power, by angle and wavelength.

        Parameters
        ----------
        design : Design
            A design of `space`.
        wavelength_nm, angle_deg, polarization, quantity : optional
            As for the problem, whose own are the default.

        Returns
        -------
        ndarray
            In the shape of the angles, followed by that of the wavelengths.
        """
        stacks = self._stacks(self.space.levels([design]))
        wavelengths = self.wavelengths_nm if wavelength_nm is None else wavelength_nm
        angles_deg = self.angle_deg if angle_deg is None else angle_deg
        if wavelength_nm is None and angle_deg is None and polarization is None:
            solver = self._solver
        else:
            solver = self._make_solver(wavelengths, angles_deg, polarization or self.polarization)
        shares = solver.solve(*stacks, _checked_quantity(quantity or self.quantity))
        return shares.reshape(np.shape(angles_deg) + np.shape(wavelengths))[()]

    transmittance = partialmethod(spectrum, quantity="transmittance")  #: `spectrum`, for T.
    reflectance = partialmethod(spectrum, quantity="reflectance")  #: `spectrum`, for R.
    absorptance = partialmethod(spectrum, quantity="absorptance")  #: `spectrum`, for A.

    def _make_solver(
        self, wavelength_nm: ArrayLike, angle_deg: ArrayLike, polarization: str
    ) -> StackSolver:
        if polarization not in _POLARIZATIONS:
            choices = list(_POLARIZATIONS)
            raise ValueError(f"polarization must be one of {choices}, not {polarization!r}.")
        wavelengths = _axis("wavelength_nm", np.ravel(wavelength_nm))
        angles_deg = angles(angle_deg).ravel()
        if (size := (len(self.materials) + 2) * len(angles_deg) * len(wavelengths)) > MAX_SAMPLES:
            raise ValueError(
                f"Media × angles × wavelengths is {size:,}; the limit is {MAX_SAMPLES:,}."
            )
        fixed = self.layer_nm
        return StackSolver(
            np.array([material.index(wavelengths) for material in self.materials]),
            n_in=lossless_index(self.incident, wavelengths, "the incident medium"),
            n_out=self.substrate.index(wavelengths),
            wavelengths_nm=wavelengths,
            angles_deg=angles_deg,
            polarizations=_POLARIZATIONS[polarization],
            common_nm=None if isinstance(fixed, Real) or np.ptp(fixed) else fixed[0],
        )

    def _stacks(self, levels: Levels) -> tuple[Levels, Reals]:
        """Return the materials and the thicknesses of designs, as the solver takes them."""
        if isinstance(self.layer_nm, Real):
            stacks, layers_nm = levels[:, : self.n_layers], levels[:, self.n_layers :]
            return stacks.astype(np.int64, order="C"), layers_nm.astype(float, order="C")
        return levels, self.layer_nm[None].copy()

    def _evaluate(self, levels: Levels) -> Values:
        errors = self._solver.solve(*self._stacks(levels), self.quantity) - self.target
        # One dot product a design, so that its value does not depend on the batch it is in.
        return np.vecdot(np.square(errors, out=errors).reshape(len(errors), -1), self._weights)

    def __repr__(self) -> str:
        names = [material.name for material in self.materials]
        total = self.thickness_nm
        depth = f"layer_nm={self.layer_nm!r}" if total is None else f"thickness_nm={total:g}"
        return f"MultilayerFilter({names}, {self.n_layers}, {depth})"


def _layers(
    layer_nm: ArrayLike | Real | None, thickness_nm: float | None, n_layers: int
) -> tuple[Reals | Real, float | None]:
    """Return the thickness of each layer and of the stack, from the one that is given."""
    if layer_nm is None:
        total = positive("thickness_nm", 1200.0 if thickness_nm is None else thickness_nm)
        return thicknesses("thickness_nm", total / n_layers, n_layers), total
    if thickness_nm is not None:
        raise ValueError("Give layer_nm for each layer or thickness_nm for the stack, not both.")
    if isinstance(layer_nm, Real):
        if layer_nm.low < 0 or layer_nm.shape not in ((), (n_layers,)):
            raise ValueError(
                f"layer_nm must not be negative, and have no shape or that of the {n_layers} "
                f"layers, but is {layer_nm!r}."
            )
        check_in_nm("layer_nm", layer_nm.high)
        return Real(layer_nm.low, layer_nm.high, log=layer_nm.log, shape=n_layers), None
    # A pair that does not match the number of layers is probably meant as a range.
    if isinstance(layer_nm, tuple) and len(layer_nm) == 2 != n_layers:
        raise ValueError(f"For a range of thicknesses write layer_nm=Real{layer_nm}.")
    layers = thicknesses("layer_nm", layer_nm, n_layers)
    return layers, float(layers.sum())


def _checked_quantity(quantity: str) -> str:
    if quantity not in QUANTITIES:
        raise ValueError(f"quantity must be one of {list(QUANTITIES)}, not {quantity!r}.")
    return quantity


def _axis(name: str, values: ArrayLike) -> Reals:
    axis = np.atleast_1d(numbers(name, values))
    if axis.ndim != 1 or not axis.size or not np.isfinite(axis).all():
        raise ValueError(f"{name} must be a finite number or a list of them, not {values!r}.")
    return axis
