"""The built-in materials: published fits, each with the range in nm where it holds, and its source.

The dielectrics are as refractiveindex.info lists them, under the number of its formula.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from binopt.objectives._dispersion import lorentz_drude, numbered, tauc_lorentz_below_gap
from binopt.objectives._types import Reals

_RAKIC = "Rakić, Djurišić, Elazar and Majewski, Appl. Opt. 37, 5271 (1998): Lorentz-Drude fit"
_SILVER = [
    (0.845, 0.0, 0.048),
    (0.065, 0.816, 3.886),
    (0.124, 4.481, 0.452),
    (0.011, 8.185, 0.065),
    (0.840, 9.083, 0.916),
    (5.646, 20.29, 2.419),
]
_GOLD = [
    (0.760, 0.0, 0.053),
    (0.024, 0.415, 0.241),
    (0.010, 0.830, 0.345),
    (0.071, 2.969, 0.870),
    (0.601, 4.304, 2.494),
    (4.384, 13.32, 2.214),
]
# The fit's infrared oscillators are left out; up to 2,500 nm they lower n by less than 0.005.
_ZIRCONIA = [
    (98.541, 6.1261, 1.2042, 5.124),
    (145.09, 7.2693, 2.2904, 5.3382),
    (255.06, 8.7795, 2.8711, 6.8865),
]


def _formula(number: int, *coefficients: float) -> Callable[[Reals], ArrayLike]:
    return partial(numbered, number, np.array(coefficients))


FITS: dict[str, tuple[Callable[[Reals], ArrayLike], tuple[float, float], str]] = {
    "Ag": (partial(lorentz_drude, 9.01, np.array(_SILVER)), (248, 12_398), _RAKIC),
    "Au": (partial(lorentz_drude, 9.03, np.array(_GOLD)), (248, 6199), _RAKIC),
    "Al2O3": (
        _formula(1, 0, 1.4313493, 0.0726631, 0.65054713, 0.1193242, 5.3414021, 18.028251),
        (200, 5000),
        "Malitson and Dodge, J. Opt. Soc. Am. 62, 1405 (1972): sapphire, ordinary ray",
    ),
    "AlN": (
        _formula(1, 2.1399, 1.3786, 0.1715, 3.861, 15.03),
        (220, 5000),
        "Pastrňák and Roskovcová, Phys. Stat. Sol. 14, K5 (1966): crystal, ordinary ray",
    ),
    "BK7": (
        _formula(
            2, 0, 1.03961212, 0.00600069867, 0.231792344, 0.0200179144, 1.01046945, 103.560653
        ),
        (300, 2500),
        "SCHOTT catalogue (2017): N-BK7 borosilicate crown glass, without its absorption",
    ),
    "HfO2": (
        _formula(5, 1.875, 6.28e-3, -2, 5.80e-4, -4),
        (200, 2000),
        "Al-Kuhaili, Opt. Mater. 27, 383 (2004): evaporated film",
    ),
    "MgF2": (
        _formula(1, 0, 0.48755108, 0.04338408, 0.39875031, 0.09461442, 2.3120353, 23.793604),
        (200, 7000),
        "Dodge, Appl. Opt. 23, 1980 (1984): crystal, ordinary ray",
    ),
    "Si3N4": (
        _formula(1, 0, 3.0249, 0.1353406, 40314, 1239.842),
        (310, 5504),
        "Luke, Okawachi, Lamont, Gaeta and Lipson, Opt. Lett. 40, 4823 (2015): film",
    ),
    "SiO2": (
        _formula(1, 0, 0.6961663, 0.0684043, 0.4079426, 0.1162414, 0.8974794, 9.896161),
        (210, 3710),
        "Malitson, J. Opt. Soc. Am. 55, 1205 (1965): fused silica",
    ),
    "soda-lime": (
        _formula(5, 1.5130, -0.003169, 2, 0.003962, -2),
        (310, 2500),  # the fit reaches 4,600 nm, but beyond 2,700 nm a pane absorbs strongly
        "Rubin, Sol. Energy Mater. 12, 275 (1985): window glass, without its absorption",
    ),
    "TiO2": (
        _formula(4, 5.913, 0.2441, 0, 0.0803, 1),
        (430, 1530),
        "Devore, J. Opt. Soc. Am. 41, 416 (1951): rutile, ordinary ray",
    ),
    "Y2O3": (
        _formula(1, 0, 2.578, 0.1387, 3.935, 22.936),
        (250, 9600),
        "Nigara, Jpn. J. Appl. Phys. 7, 404 (1968): crystal",
    ),
    "ZrO2": (
        partial(tauc_lorentz_below_gap, np.array(_ZIRCONIA)),
        (260, 2500),
        "Synowicki and Tiwald, Thin Solid Films 455, 248 (2004): cubic, Tauc-Lorentz fit",
    ),
    "ZnS": (
        _formula(4, 8.393, 0.14383, 0, 0.2421, 2, 4430.99, 0, 36.71, 2),
        (405, 13_000),
        "Debenham, Appl. Opt. 23, 2238 (1984), and Klein, Appl. Opt. 25, 1873 (1986): cubic",
    ),
}
