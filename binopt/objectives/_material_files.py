"""Refractive indices from tables, and from the YAML files of refractiveindex.info."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import ArrayLike

from binopt.objectives import _dispersion
from binopt.objectives._curve import Curve
from binopt.objectives._table import SCALED, Table, has_word, read_text
from binopt.objectives._types import FilePath, Reals

_NO_INDEX = r"e\d?|eps\w*|ε\w*|permittivity|dielectric|cm"
_SAFE_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # PyYAML may be built without C


@dataclass(frozen=True)
class Fit:
    """A formula, and the range of wavelengths in which it is valid."""

    formula: Callable[[Reals], ArrayLike]
    range_nm: tuple[float, float]

    def __call__(self, wavelength_nm: Reals) -> ArrayLike:
        """Evaluate the formula."""
        return self.formula(wavelength_nm)


def joined(source: str, n: Fit | Curve, k: Fit | Curve | None = None) -> Fit:
    """Return n + ik, over the wavelengths where both are known."""
    if k is None:
        return Fit(n, n.range_nm)
    low, high = max(n.range_nm[0], k.range_nm[0]), min(n.range_nm[1], k.range_nm[1])
    if low > high:
        raise ValueError(f"{source} has n for {n.range_nm} nm, but k for {k.range_nm} nm.")
    return Fit(partial(_dispersion.n_plus_ik, n, k), (low, high))


def read_index(path: FilePath, unit: str | None, ignore_k: bool = False) -> Fit:
    """Read a .yml or .yaml file of the database, or else a table; with `ignore_k`, n alone."""
    text, source = read_text(path), str(path)
    if Path(path).suffix.lower() in (".yml", ".yaml"):
        return _from_database(text, source, ignore_k)
    table = Table(text, source, ["n", "k"], unit)
    k = table.find("k|kappa|κ|extinction|imag|imaginary")
    n = table.find("n|refractive|real", but=k)
    # A column of k under a name that is not known here must not pass for "no absorption".
    if n is None or (k is None and len(table.headings) > 1 and not ignore_k):
        raise ValueError(
            f'{source} has the columns {table.headings}; it needs "n" alone, or "n" and "k".'
        )
    headings = [n, k] if k and not ignore_k else [n]
    for heading in headings:
        is_named = has_word(heading, "n|k|refractive")
        if SCALED.search(heading) or has_word(heading, "cm" if is_named else _NO_INDEX):
            raise ValueError(
                f"{source} has the column {heading!r}, but needs n and k themselves: no "
                "permittivity, power or multiple."
            )
    return joined(source, *map(table.curve, headings))


def _from_database(text: str, source: str, ignore_k: bool) -> Fit:
    try:
        document = yaml.load(text, _SAFE_LOADER)
    except yaml.YAMLError as error:
        raise ValueError(f"{source} is not valid YAML in UTF-8: {error}") from error
    entries = document.get("DATA") if isinstance(document, dict) else None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise ValueError(f"{source} has no DATA list, as files of refractiveindex.info do.")
    parts = [part for entry in entries for part in _parts(entry, source)]
    names = sorted(name for name, _ in parts)
    if names not in (["n"], ["k", "n"]):
        raise ValueError(f"{source} must give n once, and k at most once, but gives {names}.")
    curves = dict(parts)
    return joined(source, curves["n"], None if ignore_k else curves.get("k"))


def _parts(entry: dict[str, Any], source: str) -> list[tuple[str, Fit | Curve]]:
    """Return what an entry of DATA defines: n, k or both."""
    kind = " ".join(str(entry.get("type")).split())
    where = f"{source} ({kind})"
    if tabulated := re.fullmatch("tabulated (nk|n|k)", kind):
        names = list(tabulated[1])
        table = Table(str(entry.get("data")), where, names, "um")
        if table.headings != names:
            raise ValueError(f"{where} must have a wavelength and {names} in each row.")
        return [(name, table.curve(name)) for name in names]
    if not re.fullmatch("formula [1-9]", kind):
        raise ValueError(
            f'{source} has data of type {kind!r}. An index is "formula 1" to "formula 9", '
            '"tabulated n", "tabulated k" or "tabulated nk".'
        )
    number = int(kind[-1])
    coefficients = _numbers(entry, "coefficients", 1, _dispersion.N_COEFFICIENTS[number], where)
    key = "range" if "range" in entry else "wavelength_range"  # older files have the first
    low, high = (1000 * _numbers(entry, key, 2, 2, where)).round(9).tolist()
    return [("n", Fit(partial(_dispersion.numbered, number, coefficients), (low, high)))]


def _numbers(entry: dict[str, Any], key: str, fewest: int, most: int, where: str) -> Reals:
    value = entry.get(key)
    try:
        numbers = np.array(value if isinstance(value, list) else str(value).split(), dtype=float)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.ndim != 1 or not fewest <= len(numbers) <= most:
        amount = most if fewest == most else f"{fewest} to {most}"
        raise ValueError(f"{where}: {key} must be {amount} numbers, not {value!r}.")
    return numbers
