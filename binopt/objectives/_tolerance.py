"""The effect of fabrication errors on the value of a design."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import ismethod
from typing import Any

import numpy as np

from binopt.objectives._checks import count, numbers, positive
from binopt.objectives._errors import Errors
from binopt.objectives._etching import etch_mask
from binopt.objectives._problem import Problem
from binopt.space import Design


@dataclass(frozen=True)
class Spread:
    """The values of one design under fabrication errors.

    For a function that returns a dict of outputs, each attribute is a dict with the same keys.

    Attributes
    ----------
    nominal : float
        The value without errors.
    values : ndarray of shape (n_samples,)
        The value under each sample of the errors.
    mean, std : float
        Their mean and standard deviation.
    """

    nominal: Any
    mean: Any
    std: Any
    values: Any

    def __repr__(self) -> str:
        return f"Spread(nominal={self.nominal}, mean={self.mean}, std={self.std})"


class Tolerance:
    """Normally distributed fabrication errors, given by their standard deviations.

    The samples are fixed by `seed` and are the same for every design. So the mean is a
    deterministic function, and an optimizer need not treat it as noisy.

    Parameters
    ----------
    thickness_nm, thickness_relative : float, default=0
        The error of each layer's thickness, in nm and as a share of it. Layers err independently.
        Neighbouring layers of one material in a coating are one film, with one error.
    etch_nm : float, default=0
        The etch bias: the distance by which all edges of a mask move inwards or outwards together.
    n_samples : int, default=32
        The simulations for one design. About 8 are enough for `etch_nm` alone.
    seed : int, default=0
        Selects the samples, which form a Latin hypercube.

    Examples
    --------
    >>> from binopt.objectives import get_benchmark
    >>> problem = get_benchmark("filter2-4")
    >>> spread = Tolerance(thickness_nm=2).spread(problem, ["TiO2", "SiO2"] * 2)
    >>> spread.values.shape, bool(abs(spread.mean - spread.nominal) < spread.std)
    ((32,), True)
    """

    def __init__(
        self,
        *,
        thickness_nm: float = 0.0,
        thickness_relative: float = 0.0,
        etch_nm: float = 0.0,
        n_samples: int = 32,
        seed: int = 0,
    ) -> None:
        sizes = {
            "thickness_nm": thickness_nm,
            "thickness_relative": thickness_relative,
            "etch_nm": etch_nm,
        }
        sizes = {name: 0.0 if size == 0 else positive(name, size) for name, size in sizes.items()}
        if not any(sizes.values()):
            raise ValueError(f"Give at least one of {list(sizes)}.")
        if thickness_relative >= 1:
            raise ValueError(
                f"thickness_relative is a share, such as 0.02 for 2%, not {thickness_relative!r}."
            )
        self._errors = Errors(
            **sizes,
            n_samples=count("n_samples", n_samples, 100_000, least=2),
            seed=count("seed", seed, 2**63, least=0),
        )

    def spread(
        self,
        func: Callable[[Any], Any],
        x: Design,
        *,
        key: str | None = None,
        pitch_nm: float | None = None,
    ) -> Spread:
        """Return the values of a design under these errors.

        Parameters
        ----------
        func : MultilayerFilter, Grating, GratingDiode or callable
            A simulator of binopt, its ``outputs`` method, or your own function of a design. Your
            own function is called with perturbed thicknesses, or with the mask as an array of
            floats that gives the solid share of each pixel, from 0 to 1.
        x : Design
            The design.
        key : str, optional
            For your own function of a dict: the entry that holds the thicknesses or the mask.
        pitch_nm : float, optional
            For your own function of a mask: the width of a pixel.

        Returns
        -------
        Spread
        """
        values = self._values(func, x, key, pitch_nm)
        return Spread(func(x), _reduce(np.mean, values), _reduce(np.std, values), values)

    def mean(
        self, func: Callable[[Any], Any], *, key: str | None = None, pitch_nm: float | None = None
    ) -> Callable[[Design], Any]:
        """Return the function that gives a design's mean value, to optimize in place of `func`.

        The parameters are those of `spread`. Each call costs `n_samples` simulations.
        """
        return partial(self._mean, func, key=key, pitch_nm=pitch_nm)

    def _mean(self, func: Any, x: Design, *, key: str | None, pitch_nm: float | None) -> Any:
        return _reduce(np.mean, self._values(func, x, key, pitch_nm))

    def _values(self, func: Any, x: Design, key: str | None, pitch_nm: float | None) -> Any:
        problem = func.__self__ if ismethod(func) and func.__name__ == "outputs" else func
        if isinstance(problem, Problem):
            outputs = problem._simulate_with_errors(problem.space.levels([x])[0], self._errors)
            return problem.score(outputs) if problem is func else outputs
        if (key not in x) if isinstance(x, Mapping) else key is not None:
            names = f"one of {list(x)}" if isinstance(x, Mapping) else "None for an array"
            raise ValueError(f"key names the thicknesses or the mask; it is {names}, not {key!r}.")
        perturbed = self._perturb(numbers("The design", x if key is None else x[key]), pitch_nm)
        values = [func(each if key is None else {**x, key: each}) for each in perturbed]
        if named := [each for each in values if isinstance(each, Mapping)]:
            failed = {name: np.full(np.shape(value), np.nan) for name, value in named[0].items()}
            values = [failed if each is None else each for each in values]
            return {name: np.array([each[name] for each in values]) for name in failed}
        return np.array(values, dtype=float)

    def _perturb(self, entry: Any, pitch_nm: Any) -> Any:
        errors, is_mask = self._errors, np.isin(entry, (0, 1)).all()
        if not errors.etch_nm:
            if (is_mask and entry.any()) or not (entry >= 0).all():
                raise ValueError(
                    "For your own function, errors of thickness need an array of thicknesses in "
                    "nm. A mask takes etch_nm."
                )
            return errors.draw(entry.ravel())[0].reshape(-1, *entry.shape)
        if errors.thickness_nm or errors.thickness_relative or not is_mask:
            raise ValueError(
                "For your own function, etch_nm needs a mask of 0 and 1, and no error of thickness."
            )
        biases = errors.draw(np.empty(0))[1] / positive("pitch_nm", pitch_nm)
        return (etch_mask(entry == 1, bias) for bias in biases)

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self._errors._asdict().items() if value)
        return f"Tolerance({', '.join(given)})"


def _reduce(statistic: Callable[..., Any], values: Any) -> Any:
    if isinstance(values, Mapping):
        return {name: _reduce(statistic, each) for name, each in values.items()}
    result = statistic(values, axis=0)
    return result if result.ndim else result.item()
