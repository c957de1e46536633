"""What a design is, and how it is coded as the row of numbers that models see."""

from binopt.space._blocks import Binary, Categorical
from binopt.space._space import Space, as_space
from binopt.space._types import Design, Rows, Seed, SpaceLike, Values

__all__ = [
    "Binary",
    "Categorical",
    "Design",
    "Rows",
    "Seed",
    "Space",
    "SpaceLike",
    "Values",
    "as_space",
]
