"""The reader and writer of tables, and outputs as JSON."""

import codecs
import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from binopt._tables import (
    find_table,
    outputs_as_json,
    read_grids,
    read_number,
    read_outputs,
    write_atomically,
    write_table,
)


def table_in(path):
    return find_table(read_grids(path), lambda names: "y" in names, "")


@given(st.floats(allow_nan=False))
def test_a_number_is_read_as_python_fortran_and_spreadsheets_write_it(number):
    assert read_number(repr(number)) == read_number(f"{number:.17E}".replace("E", "D")) == number
    assert read_number(f"{number:,}", ".") == number
    assert read_number(f"{number:,}".translate(str.maketrans(".,", ",.")), ",") == number


def test_only_a_number_is_read_as_one():
    assert read_number("0.15-102") == 1.5e-103
    assert {
        read_number(text) for text in ["", ".", "1_0", "1,5", "1 2", "2024-100", "e5", "10³"]
    } == {None}


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_numbers_are_written_with_all_their_digits(tmp_path, name):
    rng = np.random.default_rng(0)
    numbers = [*rng.normal(size=50) * 10.0 ** rng.integers(-300, 300, 50), 0.1 + 0.2, np.inf]
    write_table(tmp_path / name, [["x", "y"], *([0, each] for each in numbers)])
    assert [read_number(cells[1]) for _, cells in table_in(tmp_path / name).rows] == numbers


def test_excel_is_told_that_a_file_is_utf8_unless_it_is_ascii(tmp_path):
    write_table(path := tmp_path / "t.csv", [["H₂O", "y"]])
    assert path.read_bytes() == codecs.BOM_UTF8 + "H₂O,y\r\n".encode()
    write_table(path, [["H2O", "y"]])
    assert path.read_bytes() == b"H2O,y\r\n"


@pytest.mark.skipif(os.name == "nt", reason="links and modes are those of POSIX")
def test_a_replaced_file_keeps_its_link_and_its_mode(tmp_path):
    (target := tmp_path / "target").touch(0o640)
    (link := tmp_path / "link").symlink_to(target)
    write_atomically(link, b"new")
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o640)


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        (",°C,%|a,1,2|b,3,4|Total:,4,6|Mean,2,3", [3, 4]),
        ("a,1,2|b,3,4|c,5,6|d,7,8|Summe,16,20", [2, 3, 4, 5]),
        ("20,5,1|30,7,2|45,9,3|95,21,6", [2, 3, 4]),
        ("20,5,1|30,7,2|45,9,3|,,6", [2, 3, 4]),
        ("20,5,1|30,7,2|45,9,3|Mittelwert,7,2", [2, 3, 4]),
        ("0,0,0|1,0,1|0,1,2|1,1,3", [2, 3, 4, 5]),  # a factorial design
        ("0,0,0|1,1,1|2,2,2|3,3,3", [2, 3, 4, 5]),  # sums by accident
        ("mean,1,2|sum,3,4|mean,5,6", [2, 3, 4]),  # a setting
        ("a,,failed|b,3,4|c,5,max", [2, 3, 4]),
    ],
)
def test_only_units_and_totals_are_dropped(tmp_path, rows, kept):
    (path := tmp_path / "t.csv").write_text("id,x,y\n" + rows.replace("|", "\n"), "utf-16")
    table = table_in(path)
    notes = table.drop_units_and_totals({"failed"})
    assert [row for row, _ in table.rows] == kept
    assert len(notes) + len(kept) == rows.count("|") + 1


def test_a_file_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"Cannot write.*b\.csv"):
        write_atomically(tmp_path / "absent" / "b.csv", b"")


def test_outputs_survive_json():
    outputs = {"re": 0.1, "im": 1 - 2j, "map": np.eye(2) / 3, "s": np.array([1j / 3, np.nan])}
    back = read_outputs(json.dumps(outputs_as_json(outputs), allow_nan=False))
    np.testing.assert_equal(back, outputs)
    assert read_outputs('{"s": [{"re": 1, "im": 2}, 3]}')["s"].tolist() == [1 + 2j, 3]
    assert list(map(read_outputs, ["1D1", "[1, 2]", "[INFO] done", "FOM = 1"])) == [
        10,
        [1, 2],
        None,
        None,
    ]


@pytest.mark.parametrize("value", ['"1"', "[[1], [1, 2]]", '{"re": [1, 2], "im": 1}', '{"b": 1}'])
def test_json_that_is_no_output_is_named(value):
    with pytest.raises(ValueError, match="The output 'a' must be"):
        read_outputs(f'{{"a": {value}}}')
