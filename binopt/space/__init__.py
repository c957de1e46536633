"""What a design is, and how it is coded as the row of numbers that models see."""

from binopt.space._blocks import Block, as_numbers, as_plain
from binopt.space._categories import Binary, Categorical, Fidelity
from binopt.space._numbers import Integer, Real
from binopt.space._space import NoFeasibleDesign, Space, SpaceLike, as_space
from binopt.space._types import Design, Levels, Rows, Seed, Values

__all__ = [
    "Binary",
    "Block",
    "Categorical",
    "Design",
    "Fidelity",
    "Integer",
    "Levels",
    "NoFeasibleDesign",
    "Real",
    "Rows",
    "Seed",
    "Space",
    "SpaceLike",
    "Values",
    "as_numbers",
    "as_plain",
    "as_space",
]
