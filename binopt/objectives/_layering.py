"""The space of a coating's designs, and the stack of layers that each design stands for."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from binopt.objectives._checks import check_in_nm, positive, thicknesses
from binopt.objectives._types import Reals
from binopt.space import Block, Categorical, Levels, Real

Thickness: TypeAlias = float | Real
LayerThicknesses: TypeAlias = ArrayLike | Real | Sequence[Thickness] | Mapping[str, Thickness]


class Layering:
    """Which materials and thicknesses are free, from the parameters of `MultilayerFilter`.

    Parameters
    ----------
    names : list of str
        The names of the materials.
    sequence : list of int or None
        The position in `names` of each layer's material, or None if the design chooses them.
    n_layers, layer_nm, thickness_nm
        As for `MultilayerFilter`.

    Attributes
    ----------
    space : Categorical or dict of blocks
    layer_nm : ndarray, Real, list or dict
        An array if all thicknesses are fixed, and otherwise the checked parameter.
    total_nm, common_nm : float or None
        The thickness of the stack if it is fixed, and that of every layer if they are equal.
    """

    def __init__(
        self,
        names: list[str],
        sequence: list[int] | None,
        n_layers: int,
        layer_nm: LayerThicknesses | None,
        thickness_nm: float | None,
    ) -> None:
        self._sequence, self._n_layers = sequence, n_layers
        blocks: dict[str, Block] = {}
        if sequence is None:
            blocks["material"] = Categorical(names, shape=n_layers)
        if layer_nm is not None and thickness_nm is not None:
            raise ValueError(
                "Give layer_nm for each layer or thickness_nm for the stack, not both."
            )

        self.layer_nm: Any
        self.total_nm: float | None = None
        self.common_nm: float | None = None
        if isinstance(layer_nm, Mapping) and sequence is not None:
            by_name = _by_material(layer_nm, names)
            layer_nm = [by_name[names[position]] for position in sequence]
        if isinstance(layer_nm, Mapping):
            self.layer_nm = _by_material(layer_nm, names)
            if _has_range(list(self.layer_nm.values())):
                blocks["thickness_fraction"] = Real(0, 1, shape=n_layers)
        elif isinstance(layer_nm, Real):
            _checked_range(layer_nm, n_layers)
            self.layer_nm = Real(
                layer_nm.low, layer_nm.high, step=layer_nm.step, log=layer_nm.log, shape=n_layers
            )
            blocks["thickness_nm"] = self.layer_nm
        elif isinstance(layer_nm, list | tuple) and _has_range(layer_nm):
            if len(layer_nm) != n_layers:
                raise ValueError(f"layer_nm has {len(layer_nm)} entries for {n_layers} layers.")
            self.layer_nm = list(map(_checked_thickness, layer_nm))
            for layer, thickness in enumerate(self.layer_nm):
                if isinstance(thickness, Real):
                    blocks[f"thickness_nm_{layer}"] = thickness
        else:
            self.layer_nm, self.total_nm = _fixed(layer_nm, thickness_nm, n_layers)
            self.common_nm = None if np.ptp(self.layer_nm) else float(self.layer_nm[0])
        if not blocks:
            raise ValueError(
                "Nothing is left to choose. Give n_layers to choose the materials, or a Real range "
                "in layer_nm to choose thicknesses."
            )
        self.space = blocks["material"] if list(blocks) == ["material"] else blocks

    def stacks(self, levels: Levels) -> tuple[Levels, Reals]:
        """Return the materials of designs as (designs, layers), and their thicknesses in nm.

        Thicknesses that are the same in all designs come as a single row.
        """
        if self._sequence is None:
            materials = np.ascontiguousarray(levels[:, : self._n_layers], dtype=np.int64)
            numbers = levels[:, self._n_layers :]
        else:
            materials, numbers = np.tile(self._sequence, (len(levels), 1)), levels
        if isinstance(self.layer_nm, np.ndarray):
            return materials, self.layer_nm[None].copy()

        layers_nm = np.empty(materials.shape)
        if isinstance(self.layer_nm, Real):
            layers_nm[:] = self.layer_nm.values(numbers)
        elif isinstance(self.layer_nm, list):
            columns = iter(numbers.T)
            for layer, nm in enumerate(self.layer_nm):
                layers_nm[:, layer] = nm.values(next(columns)) if isinstance(nm, Real) else nm
        else:
            for position, nm in enumerate(self.layer_nm.values()):
                chosen = materials == position
                layers_nm[chosen] = _within(nm, numbers[chosen]) if isinstance(nm, Real) else nm
        return materials, layers_nm


def _within(block: Real, fractions: Reals) -> Reals:
    """Return the values at `fractions` of a range, on its scale and its steps."""
    levels = block.decode(fractions)
    return block.values(np.rint(levels).clip(*block.level_range) if block.step else levels)


def _fixed(layer_nm: Any, thickness_nm: float | None, n_layers: int) -> tuple[Reals, float]:
    """Return the thickness of each layer and of the stack, from the one that is given."""
    if layer_nm is None:
        total = positive("thickness_nm", 1200.0 if thickness_nm is None else thickness_nm)
        return thicknesses("thickness_nm", total / n_layers, n_layers), total
    # A pair that does not match the number of layers is probably meant as a range.
    if isinstance(layer_nm, tuple) and len(layer_nm) == 2 != n_layers:
        raise ValueError(f"For a range of thicknesses write layer_nm=Real{layer_nm}.")
    layers = thicknesses("layer_nm", layer_nm, n_layers)
    return layers, float(layers.sum())


def _by_material(layer_nm: Mapping[str, Any], names: list[str]) -> dict[str, Thickness]:
    if layer_nm.keys() != set(names):
        raise ValueError(f"layer_nm needs the keys {names}, but has {list(layer_nm)}.")
    return {name: _checked_thickness(layer_nm[name]) for name in names}


def _has_range(entries: Sequence[Any]) -> bool:
    return any(isinstance(entry, Real) for entry in entries)


def _checked_thickness(thickness: Any) -> Thickness:
    if isinstance(thickness, Real):
        return _checked_range(thickness, None)
    if np.ndim(thickness):
        raise ValueError(f"An entry of layer_nm is a number or Real(low, high), not {thickness!r}.")
    return float(thicknesses("layer_nm", thickness, 1)[0])


def _checked_range(block: Real, n_layers: int | None) -> Real:
    if block.low < 0 or block.shape not in ((), (n_layers,)):
        shape = f" or that of the {n_layers} layers" if n_layers else ""
        raise ValueError(f"layer_nm must not be negative, and have no shape{shape}: {block!r}.")
    check_in_nm("layer_nm", block.high)
    return block
