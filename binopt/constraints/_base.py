"""The interface of a constraint, and what a constraint sees of a space."""

import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Levels: TypeAlias = NDArray[Any]  # (designs, sites): the index of a category or step, or a number
Mask: TypeAlias = NDArray[np.bool_]
Reluctance: TypeAlias = NDArray[np.uint8]


class Block(Protocol):
    """The members of `binopt.space.Block` that constraints use."""

    shape: tuple[int, ...]
    n_sites: int
    n_levels: Any
    n_allowed: Any
    level_range: tuple[Any, Any]
    is_number: bool
    log: bool
    step: Any
    dtype: np.dtype[Any]

    def values(self, levels: Levels) -> NDArray[Any]:
        """Return the value that each level stands for."""

    def level_of(self, value: Any) -> Any:
        """Return the level of a value that may be proposed, or None for any other."""


class Entry(NamedTuple):
    """One block of a space, with its key or index, and its place among the sites."""

    name: Any
    block: Block
    sites: slice

    def grid(self, levels: Levels) -> Levels:
        """Return a view of the block's part of `levels`, of shape ``(designs, *block.shape)``."""
        return levels[:, self.sites].reshape(len(levels), *self.block.shape)


class Layout(Protocol):
    """The sites of a space, as constraints see them.

    Attributes
    ----------
    entries : tuple of Entry
        The blocks in order.
    least, most : ndarray of shape (n_sites,)
        The range of levels that may be proposed at each site.
    free : ndarray of shape (n_sites,)
        Whether a move may pick the site; false where `Space.fixing` holds it.
    """

    entries: tuple[Entry, ...]
    n_sites: int
    least: NDArray[np.float64]
    most: NDArray[np.float64]
    free: Mask

    @property
    def site_names(self) -> list[str]:
        """The name of each site."""

    def designs(self, levels: Levels) -> list[Any]:
        """Turn levels into designs."""

    def levels(self, designs: Iterable[Any]) -> Levels:
        """Check designs, and return their levels."""

    def nearest(self, levels: Levels) -> Levels:
        """Return the nearest levels that may be proposed, constraints aside."""

    def allows(self, levels: Levels) -> Mask:
        """Return whether each design may be proposed, constraints aside."""


class Constraint(ABC):
    """Base class of the rules that a space keeps by repairing designs.

    A subclass implements `holds` and `repair`, and stores each argument of its constructor as
    plain data under the same name. `describe`, ``repr`` and ``==`` follow from those arguments.
    Its ``type`` in a description is the name of the class in snake case.

    The methods take `levels`, an array of shape (designs, sites) that holds the index of each
    category or step, or the number itself, and the `Layout` of the space.
    """

    types: ClassVar[dict[str, type["Constraint"]]] = {}
    type_name: ClassVar[str]
    key: Any = None

    def __init_subclass__(cls, *, register: bool = True) -> None:
        cls.type_name = re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        if register:
            Constraint.types.setdefault(cls.type_name, cls)

    def check(self, layout: Layout) -> None:
        """Raise ValueError if the rule does not fit the blocks. A new space calls this."""
        self.entries(layout)

    @abstractmethod
    def holds(self, levels: Levels, layout: Layout) -> Mask:
        """Return whether each design keeps the rule."""

    @abstractmethod
    def repair(
        self, levels: Levels, layout: Layout, rng: np.random.Generator, reluctance: Reluctance
    ) -> Levels:
        """Return `levels`, with few sites changed so that the rule holds where possible.

        Sites of higher `reluctance` should change last. `levels` may be overwritten.
        """

    def tolerates(self, levels: Levels, layout: Layout) -> Mask:
        """Return whether each told design keeps the rule, to the digits that it was told with."""
        return self.holds(levels, layout)

    def describe(self) -> dict[str, Any]:
        """Return the rule as JSON data."""
        required, optional = self._arguments()
        # A name marks a rule that needs the user's Python code.
        is_ours = type(self).__module__.startswith("binopt.")
        name = {} if is_ours else {"name": type(self).__name__}
        return {"type": self.type_name} | name | required | optional

    def entries(self, layout: Layout) -> list[Entry]:
        """Return the entries that `key` names: all of them if it is None."""
        if self.key is None:
            return list(layout.entries)
        names = [entry.name for entry in layout.entries]
        keys = self.key if isinstance(self.key, list) else [self.key]
        if not keys or any(key not in names for key in keys):
            known = "one block and no keys" if names == [None] else f"the entries {names}"
            raise ValueError(f"{self!r} names no entry of the space, which has {known}.")
        return [layout.entries[names.index(key)] for key in keys]

    def entry(self, layout: Layout) -> Entry:
        """Return the entry that `key` names, for a rule that applies to one block."""
        first, *others = entries = self.entries(layout)
        if others:
            names = [entry.name for entry in entries]
            raise ValueError(f"{self!r} applies to one block; name one of {names} with key=.")
        return first

    def _arguments(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the required arguments, and the optional ones that differ from their defaults."""
        required, optional = {}, {}
        for name, parameter in inspect.signature(type(self)).parameters.items():
            value = getattr(self, name)
            value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
            if parameter.default is parameter.empty:
                required[name] = value
            elif value != parameter.default:
                optional[name] = list(value) if isinstance(value, tuple) else value
        return required, optional

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Constraint):
            return NotImplemented
        return (type(self), self._arguments()) == (type(other), other._arguments())

    def __hash__(self) -> int:
        return hash(self.type_name)

    def __repr__(self) -> str:
        required, optional = self._arguments()
        parts = [*map(repr, required.values()), *(f"{k}={v!r}" for k, v in optional.items())]
        return f"{type(self).__name__}({', '.join(parts)})"


ConstraintLike: TypeAlias = Constraint | Callable[[Any], Any]
