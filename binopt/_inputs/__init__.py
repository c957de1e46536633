"""Reading designs and results in the forms that Python programs hold them in."""

from binopt._inputs._designs import read_designs, refuse_further_sites, site_labels, unused_name
from binopt._inputs._guessing import guess_block, infer_space
from binopt._inputs._outputs import (
    OutputError,
    Outputs,
    Shapes,
    add_shapes,
    array_columns,
    column_names,
    column_title,
    is_missing,
    read_outputs,
    readable_outputs,
    same_outputs,
)
from binopt._inputs._values import check_same_order, read_values, split_results, unmeasured

__all__ = [
    "OutputError",
    "Outputs",
    "Shapes",
    "add_shapes",
    "array_columns",
    "check_same_order",
    "column_names",
    "column_title",
    "guess_block",
    "infer_space",
    "is_missing",
    "read_designs",
    "read_outputs",
    "read_values",
    "readable_outputs",
    "refuse_further_sites",
    "same_outputs",
    "site_labels",
    "split_results",
    "unmeasured",
    "unused_name",
]
