"""A coating whose spectrum should follow a target."""

from collections.abc import Iterable, Mapping
from functools import cached_property, partialmethod
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from binopt.objectives import _spectra
from binopt.objectives._checks import angles, check_in_nm, count, numbers, positive
from binopt.objectives._curve import Curve
from binopt.objectives._errors import Errors
from binopt.objectives._layering import Layering, LayerThicknesses
from binopt.objectives._material import (
    MaterialLike,
    as_material,
    lossless_index,
    with_distinct_names,
)
from binopt.objectives._problem import Simulator
from binopt.objectives._transfer_matrix import QUANTITIES, StackSolver
from binopt.objectives._types import FilePath, Outputs, Reals
from binopt.space import Design, Levels, Values

MAX_SAMPLES = 2_000_000  # media × angles × wavelengths; each takes some 400 bytes
# Beyond this thickness the fringes of glass are under 0.7% of the wavelength apart, and a spectrum
# in steps of 1 nm begins to alias them.
_COHERENT_WAVELENGTHS = 50
_THINNEST_PANE_NM = 20  # a smaller number is probably in mm
_SOLAR_NM = np.arange(300.0, 2501.0)
_POLARIZATIONS = {"unpolarized": ["TE", "TM"], "TE": ["TE"], "s": ["TE"], "TM": ["TM"], "p": ["TM"]}


class MultilayerFilter(Simulator):
    """Choose the layers of a coating so that its spectrum follows a target.

    The value is 10 Σ [S (X − target)]² / Σ S² over all wavelengths and angles, where S is the
    weighting and X the transmittance, reflectance or absorptance. By default the coating
    should pass visible light and reflect the rest of the sun's.

    The outputs are X, under the name of the quantity, and the mean transmittance under sunlight
    from 400 to 750 nm (``"visible"``), 751 to 2,500 nm (``"infrared"``) and 300 to 2,500 nm
    (``"solar"``), for each of these bands that the wavelengths cover.

    Parameters
    ----------
    materials : sequence of Material or complex
        What a layer can be made of. A design holds their names, starting on the incident side.
    n_layers : int, optional
        The number of layers. Without it, `materials` are the layers themselves, in order, and only
        thicknesses are chosen.
    layer_nm : float, Real, sequence or dict, optional
        A thickness or a `Real` range of thicknesses: one for all layers, a list with one for each
        layer, or a dict with one for each material's name.
    thickness_nm : float, default=1200
        Instead of `layer_nm`: the thickness of the whole stack, in equal layers.
    incident, substrate : Material or complex, default=1.0 and 1.45
        The half-spaces that the light comes from and goes into. Only the second may absorb.
    substrate_nm : float, optional
        Makes the substrate a pane of this thickness, with a back face. 4 mm is ``4e6``.
    behind : Material or complex, default=1.0
        The half-space behind that pane.
    coherent_nm : float, optional
        In a layer or pane thicker than this, reflections add in power and make no fringes. By
        default it is 50 times the shortest wavelength. Pass ``np.inf`` for an etalon.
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
        The names of the materials, in shape ``(n_layers,)``. With ranges of thickness it is a dict,
        with those as ``"material"``. One range adds the array ``"thickness_nm"``. A list adds
        ``"thickness_nm_0"`` and so on, for the layers that have a range. A dict adds the array
        ``"thickness_fraction"``: from 0 at the low end of the material's range to 1 at the high.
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
        n_layers: int | None = None,
        *,
        layer_nm: LayerThicknesses | None = None,
        thickness_nm: float | None = None,
        incident: MaterialLike = 1.0,
        substrate: MaterialLike = 1.45,
        substrate_nm: float | None = None,
        behind: MaterialLike | None = None,
        coherent_nm: float | None = None,
        wavelengths_nm: ArrayLike | None = None,
        quantity: str = "transmittance",
        target: ArrayLike | FilePath | None = None,
        band_nm: ArrayLike | None = None,
        weighting: ArrayLike | FilePath = "solar",
        angle_deg: ArrayLike = 0.0,
        polarization: str = "unpolarized",
    ) -> None:
        given = list(materials)
        distinct = given
        if n_layers is None:  # a material may occur in several layers
            distinct = [each for i, each in enumerate(given) if given.index(each) == i]
        self.materials = with_distinct_names(distinct)
        self.n_layers = count("n_layers", len(given) if n_layers is None else n_layers, 10_000)
        self._layering = Layering(
            [material.name for material in self.materials],
            list(map(distinct.index, given)) if n_layers is None else None,
            self.n_layers,
            layer_nm,
            thickness_nm,
        )
        self.space = self._layering.space
        self.layer_nm, self.thickness_nm = self._layering.layer_nm, self._layering.total_nm

        self.incident, self.substrate = as_material(incident), as_material(substrate)
        self.substrate_nm = None if substrate_nm is None else positive("substrate_nm", substrate_nm)
        self.behind = as_material(1.0 if behind is None else behind)
        if self.substrate_nm is None and behind is not None:
            raise ValueError("behind is the medium behind a pane, so it needs substrate_nm.")
        if self.substrate_nm is not None and self.substrate_nm < _THINNEST_PANE_NM:
            raise ValueError(
                f"substrate_nm={substrate_nm!r} is too thin for a pane. Lengths are in nm, so 4 mm "
                "is 4e6."
            )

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
        if coherent_nm is None:
            coherent_nm = _COHERENT_WAVELENGTHS * float(self.wavelengths_nm.min())
        elif coherent_nm != np.inf:
            check_in_nm("coherent_nm", positive("coherent_nm", coherent_nm))
        self.coherent_nm = coherent_nm
        self.angle_deg = angles(angle_deg)
        n_angles = len(_axis("angle_deg", angle_deg))
        self._solver = self._make_solver(self.wavelengths_nm, self.angle_deg, polarization)

        if spectrum is None:
            band_nm = _spectra.SOLAR_BANDS_NM["visible"] if band_nm is None else band_nm
            spectrum = _spectra.band(band_nm, self.wavelengths_nm)
        self.target = _spectra.checked_target(spectrum, self.wavelengths_nm, n_angles)
        self.weighting = _spectra.checked_weighting(weighting, self.wavelengths_nm, n_angles)
        squares = (self.weighting / self.weighting.max()) ** 2
        grid = n_angles, len(self.wavelengths_nm)
        squares, self._flat_target = (
            np.broadcast_to(a, grid).ravel() for a in (squares, self.target)
        )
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
        [stack], [layers_nm] = self._layering.stacks(self.space.levels([design]))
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
        solver, shape = self._solver_for(wavelength_nm, angle_deg, polarization)
        stacks = self._with_pane(*self._layering.stacks(self.space.levels([design])))
        shares = solver.solve(*stacks, _checked_quantity(quantity or self.quantity))
        return shares.reshape(shape)[()]

    transmittance = partialmethod(spectrum, quantity="transmittance")  #: `spectrum`, for T.
    reflectance = partialmethod(spectrum, quantity="reflectance")  #: `spectrum`, for R.
    absorptance = partialmethod(spectrum, quantity="absorptance")  #: `spectrum`, for A.

    def layer_absorptance(
        self,
        design: Design,
        wavelength_nm: ArrayLike | None = None,
        *,
        angle_deg: ArrayLike | None = None,
        polarization: str | None = None,
    ) -> Reals:
        """Return the share of the incident power that each layer absorbs.

        The parameters are those of `spectrum`.

        Returns
        -------
        ndarray
            One spectrum for each layer, incident side first, and a last one for a pane. Their sum
            is `absorptance`.
        """
        solver, shape = self._solver_for(wavelength_nm, angle_deg, polarization)
        [stack], [layers_nm] = self._with_pane(*self._layering.stacks(self.space.levels([design])))
        return solver.absorption(stack, layers_nm).reshape(-1, *shape)

    def score(self, outputs: Mapping[str, Any]) -> Any:
        """Return the weighted squared error of the spectrum in `outputs`."""
        shares = np.asarray(outputs[self.quantity])
        errors = shares.reshape(*shares.shape[: -1 - self.angle_deg.ndim], -1) - self._flat_target
        # One dot product a design, so that its value does not depend on the batch it is in.
        return np.vecdot(np.square(errors, out=errors), self._weights)

    def _evaluate(self, levels: Levels) -> Values:
        shares = self._solve(*self._layering.stacks(levels), self.quantity)
        return self.score({self.quantity: shares})

    def _simulate(self, levels: Levels) -> Outputs:
        return self._outputs(*self._layering.stacks(levels))

    def _simulate_with_errors(self, levels: Levels, errors: Errors) -> Outputs:
        if errors.etch_nm:
            raise ValueError("A coating has no edges, so etch_nm does not apply to it.")
        [stack], [layers_nm] = self._layering.stacks(levels[None])
        stack, layers_nm = stack[layers_nm > 0], layers_nm[layers_nm > 0]
        # Neighbours of one material are deposited as one film, which has one error.
        starts = np.flatnonzero(np.diff(stack, prepend=-1))
        films_nm, _ = errors.draw(np.add.reduceat(layers_nm, starts))
        return self._outputs(np.tile(stack[starts], (len(films_nm), 1)), films_nm)

    def _outputs(self, stacks: Levels, layers_nm: Reals) -> Outputs:
        outputs = {self.quantity: self._solve(stacks, layers_nm, self.quantity)}
        if not self._solar_weights:
            return outputs
        passed = outputs.get("transmittance")
        if passed is None:
            passed = self._solve(stacks, layers_nm, "transmittance")
        return outputs | {name: np.vecdot(passed, w) for name, w in self._solar_weights.items()}

    @cached_property
    def _solar_weights(self) -> dict[str, Reals]:
        return _spectra.solar_weights(self.wavelengths_nm)

    def _solve(self, stacks: Levels, layers_nm: Reals, quantity: str) -> Reals:
        shares = self._solver.solve(*self._with_pane(stacks, layers_nm), quantity)
        return shares.reshape(len(stacks), *self.angle_deg.shape, -1)

    def _with_pane(self, stacks: Levels, layers_nm: Reals) -> tuple[Levels, Reals]:
        """Append the pane, if there is one, as a last layer."""
        if self.substrate_nm is None:
            return stacks, layers_nm
        return (
            np.column_stack([stacks, np.full(len(stacks), len(self.materials))]),
            np.column_stack([layers_nm, np.full(len(layers_nm), self.substrate_nm)]),
        )

    def _solver_for(
        self, wavelength_nm: ArrayLike | None, angle_deg: ArrayLike | None, polarization: str | None
    ) -> tuple[StackSolver, tuple[int, ...]]:
        """Return the solver for these waves, by default the problem's, and a spectrum's shape."""
        wavelengths = self.wavelengths_nm if wavelength_nm is None else wavelength_nm
        angles_deg = self.angle_deg if angle_deg is None else angle_deg
        solver = self._solver
        if not (wavelength_nm is None and angle_deg is None and polarization is None):
            solver = self._make_solver(wavelengths, angles_deg, polarization or self.polarization)
        return solver, np.shape(angles_deg) + np.shape(wavelengths)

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
        pane = [] if self.substrate_nm is None else [self.substrate]
        return StackSolver(
            np.array([material.index(wavelengths) for material in [*self.materials, *pane]]),
            n_in=lossless_index(self.incident, wavelengths, "the incident medium"),
            n_out=(self.behind if pane else self.substrate).index(wavelengths),
            wavelengths_nm=wavelengths,
            angles_deg=angles_deg,
            polarizations=_POLARIZATIONS[polarization],
            coherent_nm=self.coherent_nm,
            common_nm=self._layering.common_nm,
        )

    def __repr__(self) -> str:
        names = [material.name for material in self.materials]
        total = self.thickness_nm
        depth = f"layer_nm={self.layer_nm!r}" if total is None else f"thickness_nm={total:g}"
        return f"MultilayerFilter({names}, {self.n_layers}, {depth})"


def _checked_quantity(quantity: str) -> str:
    if quantity not in QUANTITIES:
        raise ValueError(f"quantity must be one of {list(QUANTITIES)}, not {quantity!r}.")
    return quantity


def _axis(name: str, values: ArrayLike) -> Reals:
    axis = np.atleast_1d(numbers(name, values))
    if axis.ndim != 1 or not axis.size or not np.isfinite(axis).all():
        raise ValueError(f"{name} must be a finite number or a list of them, not {values!r}.")
    return axis
