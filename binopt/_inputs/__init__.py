"""Reading designs and results in the forms that Python programs hold them in."""

from binopt._inputs._designs import read_designs, refuse_further_sites, site_labels, unused_name
from binopt._inputs._guessing import guess_block, infer_space
from binopt._inputs._values import check_same_order, read_value, read_values, unmeasured

__all__ = [
    "check_same_order",
    "guess_block",
    "infer_space",
    "read_designs",
    "read_value",
    "read_values",
    "refuse_further_sites",
    "site_labels",
    "unmeasured",
    "unused_name",
]
