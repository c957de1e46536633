"""Writing a mask as a GDSII layout, a bitmap or a grid of values."""

import re
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from binopt._tables import replacing, write_table
from binopt.fabrication._polygons import outlines

MAX_BITMAP_PIXELS = 80_000_000  # Pillow warns of a decompression bomb when it opens a larger one
_BITMAP_SUFFIXES = (".png", ".bmp", ".tif", ".tiff", ".pbm")
_GRIDS_NM = (1.0, 0.1, 0.01, 0.001)  # database units; 1 nm is the usual one
_MAX_COORDINATE = 2**31 - 1  # GDSII stores 32-bit integers
_MAX_VERTICES = 4000  # a larger record overflows the signed length that some readers assume


def write_gds(
    mask: ArrayLike,
    path: str | PathLike[str],
    *,
    pitch_nm: float | tuple[float, float],
    layer: int = 1,
    datatype: int = 0,
    value: Any = 1,
    cell: str = "MASK",
) -> None:
    """Write a mask as a GDSII file, with touching pixels merged into polygons.

    The layout looks as the array prints: row 0 is on top, and the lower left corner is at the
    origin. The user unit is 1 µm. The database unit is 1 nm, or down to 0.001 nm if the pitch
    needs it. This needs the extra ``gds``.

    Parameters
    ----------
    mask : array-like of one or two dimensions
        The design. A one-dimensional mask is one row.
    path : str or path
        The file, which is replaced if it exists.
    pitch_nm : float or (float, float)
        The side of a pixel, or its (height, width).
    layer, datatype : int, default=1 and 0
        The GDSII layer and data type of the polygons.
    value : object, default=1
        The sites that hold this value are drawn.
    cell : str, default="MASK"
        The name of the top cell.
    """
    drawn = _drawn(mask, value)
    pitch = np.asarray(pitch_nm)
    if pitch.dtype.kind not in "iuf" or pitch.shape not in ((), (2,)) or not (pitch >= 1).all():
        raise ValueError(
            f"pitch_nm must be a number or (height, width), of at least 1 nm, not {pitch_nm!r}."
        )
    for name, number in (("layer", layer), ("datatype", datatype)):
        if not isinstance(number, Integral) or not 0 <= int(number) <= 32_767:
            raise ValueError(f"{name} must be an integer from 0 to 32,767, not {number!r}.")
    if not re.fullmatch(r"[A-Za-z0-9_?$]{1,32}", cell):
        raise ValueError(f"A GDSII cell's name is 1 to 32 of A-Z, a-z, 0-9, _?$, not {cell!r}.")
    pitch = np.broadcast_to(pitch, 2).astype(float)
    grids = [grid for grid in _GRIDS_NM if (pitch * drawn.shape).max() / grid <= _MAX_COORDINATE]
    if not grids:
        raise ValueError(
            f"At pitch_nm={pitch_nm!r} the mask is over 2 m wide, too large for GDSII."
        )
    exact = (grid for grid in grids if np.allclose(pitch / grid, np.rint(pitch / grid), rtol=0))
    grid_nm = next(exact, grids[-1])
    try:
        import gdstk
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            'Writing GDS needs gdstk: pip install "binary-active-optimizer[gds]"', name="gdstk"
        ) from error

    library = gdstk.Library(unit=1e-6, precision=grid_nm * 1e-9)
    top = library.new_cell(cell)
    for corners in outlines(drawn[::-1], _MAX_VERTICES):
        top.add(gdstk.Polygon((corners * pitch[::-1] / 1000).tolist(), layer, datatype))
    with replacing(path) as temporary:
        library.write_gds(temporary, max_points=_MAX_VERTICES)
        # gdstk ignores a failed write, as on a full disk. A whole file ends with ENDLIB.
        if temporary.is_file() and not temporary.read_bytes().endswith(b"\0\4\4\0"):
            raise OSError(f"{path} could not be written whole. Is the disk full?")


def write_bitmap(
    mask: ArrayLike, path: str | PathLike[str], *, value: Any = 1, scale: int = 1
) -> None:
    """Write a mask as a black and white image, with row 0 on top.

    Parameters
    ----------
    mask : array-like of one or two dimensions
        The design. A one-dimensional mask is one row.
    path : str or path
        A ``.png``, ``.bmp``, ``.tif`` or ``.pbm`` file, which is replaced if it exists.
    value : object, default=1
        The sites that hold this value are black.
    scale : int, default=1
        The side of a site, in pixels of the image.
    """
    from PIL import Image

    drawn = _drawn(mask, value)
    if Path(path).suffix.lower() not in _BITMAP_SUFFIXES:
        raise ValueError(f"A bitmap must end in one of {list(_BITMAP_SUFFIXES)}, unlike {path}.")
    most = int((MAX_BITMAP_PIXELS / drawn.size) ** 0.5)
    if not isinstance(scale, Integral) or not 1 <= int(scale) <= most:
        raise ValueError(f"scale must be an integer from 1 to {most:,}, not {scale!r}.")
    with replacing(path) as temporary:
        Image.fromarray(~drawn.repeat(scale, axis=0).repeat(scale, axis=1)).save(temporary)


def write_grid(mask: ArrayLike, path: str | PathLike[str]) -> None:
    """Write the values of a mask as a table without a header, one cell for each site.

    Parameters
    ----------
    mask : array-like of one or two dimensions
        The design, of bits, numbers or names. A one-dimensional mask is one row.
    path : str or path
        A ``.csv`` or ``.xlsx`` file, which is replaced if it exists.
    """
    write_table(path, _grid(mask).tolist())


def _grid(mask: ArrayLike) -> NDArray[Any]:
    grid = np.asarray(mask)
    if grid.ndim not in (1, 2) or not grid.size:
        raise ValueError(
            f"A mask is an array of one or two dimensions, not of the shape {grid.shape}. Of a "
            "dict pass one entry, and of three dimensions one plane."
        )
    return np.atleast_2d(grid.astype(int) if grid.dtype == bool else grid)


def _drawn(mask: ArrayLike, value: Any) -> NDArray[np.bool_]:
    """Return where a mask holds `value`. Only a mask of bits may lack it."""
    grid = _grid(mask)
    values = list(dict.fromkeys(grid.ravel().tolist()))
    if value not in values and not {value, *values} <= {0, 1}:
        raise ValueError(f"No site holds value={value!r}; the mask has {values[:10]}.")
    if any(isinstance(each, float) and not each.is_integer() for each in values):
        raise ValueError(
            f"A mask holds bits, integers or names, not {values[:10]}. Round it first."
        )
    return grid == value
