"""Handing a design over for fabrication: mask files, a table of layers, and a sensitivity map."""

from binopt.fabrication._change_costs import change_costs, predicted_change_costs
from binopt.fabrication._masks import write_bitmap, write_gds, write_grid
from binopt.fabrication._stacks import stack_table, write_stack

__all__ = [
    "change_costs",
    "predicted_change_costs",
    "stack_table",
    "write_bitmap",
    "write_gds",
    "write_grid",
    "write_stack",
]
