"""Reading and writing CSV and xlsx tables. Nothing here knows what their columns mean."""

from binopt._tables._cells import (
    as_name,
    as_text,
    decimal_mark,
    normalize,
    read_complex,
    read_number,
    rounding,
)
from binopt._tables._outputs import outputs_as_json, read_outputs
from binopt._tables._reading import Grid, read_grids, read_text, split_text
from binopt._tables._table import Row, Table, find_table
from binopt._tables._writing import as_csv, converter, replacing, write_atomically, write_table

__all__ = [
    "Grid",
    "Row",
    "Table",
    "as_csv",
    "as_name",
    "as_text",
    "converter",
    "decimal_mark",
    "find_table",
    "normalize",
    "outputs_as_json",
    "read_complex",
    "read_grids",
    "read_number",
    "read_outputs",
    "read_text",
    "replacing",
    "rounding",
    "split_text",
    "write_atomically",
    "write_table",
]
