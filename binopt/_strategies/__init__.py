"""How the next designs are chosen."""

from binopt._strategies._parts import SOLVERS, SURROGATES, describe_part, read_part
from binopt._strategies._planner import Method, Planner

__all__ = ["SOLVERS", "SURROGATES", "Method", "Planner", "describe_part", "read_part"]
