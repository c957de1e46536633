"""Reading candidates from the tables that users have, and packing them for a description."""

import base64
import zlib
from collections.abc import Iterable, Mapping, Sized
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from binopt.space._blocks import Block, as_plain
from binopt.space._candidates import Candidates
from binopt.space._categories import Fidelity
from binopt.space._layout import Layout
from binopt.space._types import Levels

MAX_CANDIDATES = 2_000_000
_MAX_DICTIONARY = 1024  # distinct numbers of a site that are packed as indices


def read_candidates(table: Any, layout: Layout) -> Candidates:
    """Read a data frame, a list or array of designs, or what `pack` returned."""
    if isinstance(table, Candidates):
        table = pack(table)
    if isinstance(table, str) or not isinstance(table, Iterable):
        raise TypeError(f"candidates must be a data frame, a list or an array, not {table!r}.")
    try:
        columns = _columns(table, layout)
        parts = [_read_entry(columns, layout, index) for index in range(len(layout.blocks))]
    except ValueError as error:
        raise ValueError(f"In candidates: {error}") from None
    if len(lengths := {len(part) for part in parts if part is not None}) != 1:
        raise ValueError(f"The columns of candidates must have one length, not {sorted(lengths)}.")
    (n,) = lengths
    if layout.fidelity is not None and parts[index := layout.names.index(layout.fidelity)] is None:
        levels = np.arange(layout.blocks[index].n_levels, dtype=np.uint16)[:, None]
        parts = [
            np.repeat(levels, n, axis=0) if part is None else np.tile(part, (len(levels), 1))
            for part in parts
        ]
    return Candidates.of(layout, [part for part in parts if part is not None])


def pack(candidates: Candidates) -> dict[str, Any]:
    """Return JSON data with a column for each site: compressed indices of values, or floats."""
    layout, packed = candidates.layout, {}
    small = [column for part in candidates.parts if part.dtype.kind == "u" for column in part.T]
    order = np.lexsort(small[:8][::-1]) if small else slice(None)  # sorted rows compress better
    for (_, block, sites), part in zip(layout.entries, candidates.parts, strict=True):
        for name, column in zip(layout.site_names[sites], part[order].T, strict=True):
            levels = np.unique(column)
            if block.is_number and len(levels) > _MAX_DICTIONARY:
                packed[name] = {"numbers": _to_text(block.values(column).astype("<f8").tobytes())}
            else:
                indices = levels.searchsorted(column).astype(_index_type(levels))
                values = block.values(levels).tolist()
                packed[name] = {"values": values, "indices": _compressed(indices.tobytes())}
    return packed


def repack(packed: Mapping[str, Any]) -> dict[str, Any]:
    """Return packed columns as `pack` writes them here; builds of zlib compress differently."""
    return {
        name: column | {"indices": _compressed(_decompressed(column["indices"]))}
        if "indices" in column
        else column
        for name, column in packed.items()
    }


def _columns(table: Any, layout: Layout) -> dict[Any, Any]:
    """Return the table's columns by the name of a site or of an entry."""
    if isinstance(table, Mapping):
        return dict(table)
    if not isinstance(table, Sized):
        table = list(islice(table, MAX_CANDIDATES + 1))
    _check_length(len(table))
    if hasattr(table, "columns"):
        labels, own = list(table.columns), {*layout.site_names, *layout.names}
        if twice := [label for label in own.intersection(labels) if labels.count(label) > 1]:
            raise ValueError(f"two columns are called {twice[0]!r}.")
        if layout.form is dict or not set(layout.site_names).isdisjoint(labels):
            return {label: table[label] for label in labels if label in own}
        names = layout.site_names if len(labels) == layout.n_sites else layout.names
        if len(names) != len(labels):
            raise ValueError(f"there are {len(labels)} columns for {layout.n_sites} sites.")
        return {name: table.iloc[:, place] for place, name in enumerate(names)}

    designs = table if isinstance(table, np.ndarray) else list(table)
    if layout.form is None:
        is_flat = isinstance(designs, np.ndarray) and designs.shape[1:] == (layout.n_sites,)
        return {None: np.reshape(designs, (-1, *layout.blocks[0].shape)) if is_flat else designs}
    if isinstance(first := designs[0], Mapping):
        for number, design in enumerate(designs):
            if not isinstance(design, Mapping) or design.keys() != first.keys():
                raise ValueError(f"design {number} lacks the keys of the first, {list(first)}.")
        return {key: [design[key] for design in designs] for key in first}
    widths = {len(design) if isinstance(design, Sized) else 0 for design in designs}
    if widths not in ({layout.n_sites}, {len(layout.names)}):
        raise ValueError(f"each design needs its entries, or {layout.n_sites} site values.")
    is_by_entry = widths == {len(layout.names)} and (
        np.ndim(first[0]) or widths != {layout.n_sites}
    )
    columns = designs.T if isinstance(designs, np.ndarray) else zip(*designs, strict=True)
    return dict(zip(layout.names if is_by_entry else layout.site_names, columns, strict=True))


def _read_entry(columns: dict[Any, Any], layout: Layout, index: int) -> Levels | None:
    """Return the levels of one block, or None for a `Fidelity` that the table leaves open."""
    block, name = layout.blocks[index], layout.names[index]
    site_names = layout.site_names[layout.site_slices[index]]
    if all(site in columns for site in site_names):
        return np.column_stack([_read_site(columns[site], site, block) for site in site_names])
    if name in columns:
        designs = columns[name]
        _check_length(len(designs))
        try:
            return _compact(block.levels(designs), block)
        except ValueError as error:
            raise ValueError(f"entry {name!r}: {error}" if layout.form else error) from None
    if isinstance(block, Fidelity):
        return None
    missing = [site for site in site_names if site not in columns]
    raise ValueError(f"the columns {missing[:10]} are missing.")


def _read_site(column: Any, name: str, block: Block) -> Levels:
    indices: Any = slice(None)
    if isinstance(column, Mapping):
        values, indices = _unpacked(column, name)
    elif hasattr(column, "dtype"):
        values = np.asarray(column)
    elif isinstance(column, list | tuple):
        values = np.fromiter(as_plain(column), object, len(column))
    else:
        raise ValueError(f"the column {name!r} must be a list of values, not {column!r}.")
    _check_length(len(values))
    try:
        levels, is_known = block.read(values)
    except TypeError:
        raise ValueError(f"the column {name!r} must hold single values.") from None
    if not is_known.all():
        place = int(is_known.argmin())
        raise ValueError(
            f"design {place} has {values.item(place)!r} in the column {name!r}; the allowed values "
            f"are {block.allowed_values}."
        )
    return _compact(levels, block)[indices]


def _compact(levels: Levels, block: Block) -> Levels:
    """Return the levels in the smallest type that holds all of the block's."""
    if block.n_levels == np.inf:
        return levels
    if (between := levels % 1 != 0).any():
        value = block.values(levels[between][:1]).item()
        raise ValueError(f"{value!r} is between the steps of {block!r}.")
    least, most = block.level_range
    return levels.astype(np.min_scalar_type(int(most)) if least >= 0 else np.int64)


def _check_length(n: int) -> None:
    if not 0 < n <= MAX_CANDIDATES:
        raise ValueError(f"there must be from 1 to {MAX_CANDIDATES:,} designs.")


def _index_type(values: Sized) -> np.dtype[Any]:
    return np.min_scalar_type(len(values) - 1).newbyteorder("<")


def _to_text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _compressed(data: bytes) -> str:
    return _to_text(zlib.compress(data, 1))


def _decompressed(text: str) -> bytes:
    stream = zlib.decompressobj()
    data = stream.decompress(base64.b64decode(text), 128 * MAX_CANDIDATES)
    if not stream.eof:
        raise ValueError("The packed candidates are cut short or too long.")
    return data


def _unpacked(column: Mapping[str, Any], name: str) -> tuple[NDArray[Any], Any]:
    """Return the values of a packed column, and the index of each design's."""
    try:
        if "numbers" in column:
            return np.frombuffer(base64.b64decode(column["numbers"]), "<f8"), slice(None)
        values = np.fromiter(column["values"], object)
        indices = np.frombuffer(_decompressed(column["indices"]), _index_type(values))
        values[indices.max()]  # raises if an index is too large
    except (LookupError, TypeError, ValueError, zlib.error):
        raise ValueError(f"the packed column {name!r} is damaged.") from None
    return values, indices
