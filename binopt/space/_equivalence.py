"""Telling equivalent designs apart from different ones, by the user's canonical form."""

from collections.abc import Callable, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt.space._candidates import Candidates
from binopt.space._layout import Layout
from binopt.space._types import Design, Rows

_MAX_REMEMBERED = 100_000  # canonical forms


class Equivalence:
    """The equivalence classes of a layout. Without `canonical`, each design is its own."""

    def __init__(
        self,
        layout: Layout,
        canonical: Callable[[Design], Design] | None,
        candidates: Candidates | None,
    ) -> None:
        self.layout, self.canonical, self._candidates = layout, canonical, candidates
        self._class_keys: dict[bytes, bytes] = {}

    def canonical_rows(self, rows: Rows) -> Rows:
        """Return the row of the canonical form of each design."""
        if self.canonical is None:
            return rows
        levels, rows = self.layout.decode(rows), rows.copy()
        inside = ~self.layout.outside(levels).any(axis=1)  # the function may not know other values
        forms = list(map(self.canonical, self.layout.designs(levels[inside])))
        try:
            rows[inside] = self.layout.transform(forms)
        except ValueError as error:
            raise ValueError(f"canonical must return a design of the space. {error}") from None
        return rows

    def class_keys(self, rows: Rows) -> list[bytes]:
        """Return a hashable key for each row, equal exactly where the designs are equivalent."""
        rows = rows if self._candidates is None else self._candidates.unrounded(rows)
        keys = self.layout.keys(rows)
        if self.canonical is None:
            return keys
        if len(self._class_keys) > _MAX_REMEMBERED:
            self._class_keys = {}
        known = self._class_keys
        if new := {key: index for index, key in enumerate(keys) if key not in known}:
            forms = self.canonical_rows(rows[list(new.values())])
            known.update(zip(new, self.layout.keys(forms), strict=True))
        return [known[key] for key in keys]

    def first_new(self, rows: Rows, n: int, taken: Set[bytes]) -> NDArray[np.int64]:
        """Return the indices of the first `n` rows whose class keys differ and are not `taken`.

        It calls `canonical` on no more rows than it must.
        """
        found: dict[bytes, int] = {}
        start = 0
        while len(found) < n and start < len(rows):
            stop = len(rows) if self.canonical is None else start + n - len(found)
            for index, key in enumerate(self.class_keys(rows[start:stop]), start):
                if key not in taken:
                    found.setdefault(key, index)
            start = stop
        return np.array(list(found.values())[:n], dtype=np.int64)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_class_keys": {}}
