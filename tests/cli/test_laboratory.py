"""A laboratory's own sheet: from its columns to a study, and from there to the next batch."""

import csv
import tomllib
from pathlib import Path

import pytest

from binopt import BinaryActiveOptimizer

HEADER = "ID,LiCl,Metal,Temp (°C),Yield (%),Notes"
SHEET = f"""Screen of May

{HEADER}
a1,no,Co,25,15,
a2,Yes,CO,120,40,cloudy
a3,TRUE,Ni,60.5,failed,
a4,0,Ni,80,,
"""
IMPORT = "import lab.db {} --result 'Yield (%)'"


def write(path, text):
    Path(path).write_text(text, "utf-8")


@pytest.fixture
def lab(binopt):
    """The study of `SHEET`, in the space that is drafted from it."""
    write("lab.csv", SHEET)
    write("lab.toml", binopt("space lab.csv --result 'Yield (%)'"))
    binopt("init lab.db --space lab.toml --seed 0")
    binopt(IMPORT.format("lab.csv"))
    return BinaryActiveOptimizer(storage="lab.db")


@pytest.fixture
def batch(binopt, lab):
    """The rows of a sheet of trials 3 to 5, of which the first two were run at other settings."""
    header, *rows = csv.reader(binopt("ask lab.db -n 3 --csv").splitlines())
    for row, temperature, y in zip(rows, ["105", "70", rows[2][3]], "789", strict=True):
        row[3:] = temperature, y
    write("batch.csv", "\n".join(map(",".join, [header, *rows])))
    return rows


def test_a_space_is_drafted_from_the_columns_of_a_sheet(binopt, lab):
    draft = Path("lab.toml").read_text("utf-8")
    assert tomllib.loads(draft)["blocks"] == [
        {"name": "LiCl", "type": "binary"},
        {"name": "Metal", "type": "categorical", "categories": ["CO", "Co", "Ni"]},
        {"name": "Temp (°C)", "type": "real", "low": 25, "high": 120},
    ]
    assert "['ID']" in draft
    assert "['Notes']" in draft
    assert "keep one: ['CO', 'Co']" in draft
    assert [list(x.values()) for x in lab.Xi] == [[0, "Co", 25], [1, "CO", 120], [1, "Ni", 60.5]]
    write("commas.csv", SHEET.replace(",", ";").replace(".", ","))
    assert binopt("space commas.csv --result 'yield (%)'") == draft
    write("slips.csv", f"{SHEET}a5,maybe,Ni,n/a,3")
    assert binopt("space slips.csv --result 'Yield (%)'") == draft


def test_no_column_vanishes_from_a_draft_unnamed(binopt):
    rows = "1,20,5,solid,2024-01-02,7,1\n2,30,6,liquid,2024-01-02,8,2\n3,40,7,solid,2024-01-03,9,3"
    write("odd.csv", f"Run,Temp,Temp,State,Date,,y\n{rows}")
    assert "several columns named 'Temp'" in binopt.fails("space odd.csv")
    write("odd.csv", f"Run,Temp,Error,State,Date,,y\n{rows}")
    draft = binopt("space odd.csv")
    assert [block["name"] for block in tomllib.loads(draft)["blocks"]] == ["Temp", "State"]
    assert "['Run', 'Error', 'Date']" in draft
    assert "['column 6']" in draft
    write("odd.toml", draft)
    binopt("init odd.db --space odd.toml")
    binopt("import odd.db odd.csv")
    assert BinaryActiveOptimizer(storage="odd.db").Xi[1] == {"Temp": 30, "State": "liquid"}


def test_thousands_beside_decimal_commas_are_never_read_as_fractions(binopt):
    text = "rpm;y\n1.250;0,5\n1.500;2,5\n750;3"
    write("rpm.csv", text)
    assert "low = 750\nhigh = 1500" in binopt("space rpm.csv")
    write("rpm.csv", text.replace(";", "\t"))
    assert "'1.250' may be 1.25 or 1250" in binopt.fails("space rpm.csv")


def test_units_and_totals_change_neither_a_draft_nor_an_import(binopt, lab):
    write("full.csv", SHEET.replace("Notes", "Notes\n,,,°C,%,") + "Average,,,71.4,27.5,")
    draft = binopt("space full.csv --result 'Yield (%)'")
    assert tomllib.loads(draft) == tomllib.loads(Path("lab.toml").read_text("utf-8"))
    binopt(IMPORT.format("full.csv"))
    assert "Row 9 is skipped" in binopt.messages
    assert len(lab.yi) == 3


def test_a_draft_reaches_init_on_windows(binopt, lab):
    draft = Path("lab.toml").read_text("utf-8")
    binopt("space lab.csv --result 'Yield (%)' -o own.toml")
    assert Path("own.toml").read_text("utf-8") == draft
    assert "--force" in binopt.fails("space lab.csv --result 'Yield (%)' -o own.toml")
    Path("wide.toml").write_text(draft, "utf-16")  # as PowerShell redirects
    binopt("init wide.db --space wide.toml")
    assert BinaryActiveOptimizer(storage="wide.db").space_ == lab.space_


def test_strings_of_bits_are_not_drafted_as_integers(binopt):
    write("bits.csv", "design,y\n0011,1\n1100,2")
    assert "--bits 4" in binopt.fails("space bits.csv")
    write("sizes.csv", "x,y\n100,1\n1000,2")
    assert "low = 100\nhigh = 1000" in binopt("space sizes.csv")


def test_every_bad_cell_is_listed_with_what_is_allowed(binopt, lab):
    write("bad.csv", f"{HEADER}\nb1,maybe,NI,inf,n/a\nb2,NO,nI,30,5\nb3,no,co,30,5")
    *faults, last = binopt.faults(IMPORT.format("bad.csv"))
    assert faults[:2] == [
        "Row 2: LiCl has 'maybe'; the allowed values are [0, 1], or no and yes.",
        "Row 2: Temp (°C) has 'inf'; the allowed values are the numbers from 25.0 to 120.0.",
    ]
    assert faults[2].startswith("Row 2: Yield (%) has 'n/a'")
    assert faults[3:] == ["Row 4: Metal has 'co'; the allowed values are ['CO', 'Co', 'Ni']."]
    assert "Nothing is imported" in last
    write("bad.csv", HEADER + "\nb,no,?,30,5" * 30)
    *faults, last = binopt.faults(IMPORT.format("bad.csv"))
    assert (len(faults), "first 20" in last) == (20, True)


def test_a_missing_column_is_quoted_as_typed_beside_those_there_are(binopt, lab):
    message = binopt.fails("import lab.db lab.csv --result 'The Yield'")
    assert "no column 'The Yield', but 'ID', 'LiCl', 'Metal', 'Temp (°C)', 'Yield (%)'" in message


def test_what_was_really_run_takes_the_place_of_what_was_asked(binopt, lab, batch):
    line, asked = IMPORT.format("batch.csv"), lab.pending[3]["Temp (°C)"]
    first, _, last = binopt.faults(line)
    assert first == f"Row 2: Temp (°C) is 105, but {asked:.10g} in the pending trial 3."
    assert "--as-run" in last
    binopt(f"{line} --as-run --replace")
    assert "those in 'y'" in binopt.messages
    assert "Withdrew the trials [3, 4]" in binopt.messages
    assert (lab.pending, lab.yi[3:], lab.get_result().trials[3:]) == ({}, [7, 8, 9], [6, 7, 5])
    assert [x["Temp (°C)"] for x in lab.Xi[3:5]] == [105, 70]
    before = Path("lab.db").read_bytes()
    binopt(f"{line} --as-run")
    assert Path("lab.db").read_bytes() == before


def test_a_sheet_of_another_study_withdraws_nothing(binopt, lab, batch):
    binopt("import lab.db batch.csv --by-design")
    assert "[3, 4] are still pending" in binopt.messages
    assert list(lab.pending) == [3, 4]
    for number, message in (0, "in the complete trial 0"), (99, "no trial 99"):
        write("other.csv", f"trial,LiCl,Metal,Temp (°C),y\n3,0,Ni,30,1\n{number},0,Ni,40,2")
        assert message in binopt.fails("import lab.db other.csv --as-run")
