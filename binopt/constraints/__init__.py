"""Rules that a design must keep. Any ``callable(design) -> bool`` is one too."""

from binopt.constraints._base import Constraint, ConstraintLike, Entry, Layout
from binopt.constraints._connected import Connected
from binopt.constraints._count import Count
from binopt.constraints._linear import Linear
from binopt.constraints._min_diagonal import MinDiagonal
from binopt.constraints._min_feature import MinFeature
from binopt.constraints._mirror import Mirror
from binopt.constraints._predicate import name_of
from binopt.constraints._repair import Repair
from binopt.constraints._rotation import Rotation
from binopt.constraints._set import ConstraintSet

__all__ = [
    "Connected",
    "Constraint",
    "ConstraintLike",
    "ConstraintSet",
    "Count",
    "Entry",
    "Layout",
    "Linear",
    "MinDiagonal",
    "MinFeature",
    "Mirror",
    "Repair",
    "Rotation",
    "name_of",
]
