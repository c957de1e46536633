"""Steps, candidates, descriptors and sequences, and a study that changes."""

import csv
import tomllib
from pathlib import Path

import numpy as np
import pytest

from binopt.cli._study import open_history
from binopt.space import Categorical

PLATE = """
[[blocks]]
name = "ligand"
type = "categorical"
categories = ["XPhos", "PPh3", "dppf"]
{}
[[blocks]]
name = "temp"
type = "integer"
low = 25
high = 120
step = 5

[[blocks]]
name = "pH"
type = "real"
low = 6
high = 7.8
step = 0.1
"""


def designs(binopt, line):
    return [each["x"] for each in binopt.json(line)]


def best(binopt, path="p.db"):
    return binopt.json(f"show {path} --json")[0]["best"]


@pytest.fixture
def plate(binopt):
    Path("p.toml").write_text(PLATE.format(""))
    binopt("init p.db --space p.toml --seed 0")


def test_steps_have_the_users_digits_and_an_entry_can_be_held(binopt, plate):
    text = binopt("ask p.db -n 12 --csv --fix temp=105 --fix Ligand=xphos")
    rows = list(csv.DictReader(text.splitlines()))
    assert {(row["ligand"], row["temp"]) for row in rows} == {("XPhos", "105")}
    assert len({row["pH"] for row in rows} & {f"{n / 10}" for n in range(60, 79)}) == 12
    assert {x["temp"] for x in designs(binopt, "ask p.db -n 4")} != {105}
    assert "'ligand', 'temp', 'pH'" in binopt.fails("ask p.db --fix time=5")
    assert "'hot'" in binopt.fails("ask p.db --fix temp=hot")
    assert "500" in binopt.fails("ask p.db --fix temp=500")


def test_a_discarded_result_neither_wins_nor_returns_with_its_sheet(binopt, plate):
    Path("lab.csv").write_text("ligand,temp,pH,y\nXPhos,30,7,1\nPPh3,30,7,2")
    binopt("import p.db lab.csv")
    binopt("discard p.db 0")
    binopt("export p.db -o all.csv")
    for sheet in ("lab.csv", "all.csv"):
        binopt(f"import p.db {sheet}")
        assert [trial.state for trial in open_history("p.db").trials] == ["discarded", "complete"]
    assert best(binopt)["trial"] == 1
    assert "0 failed, 0 pending, 0 cancelled, 1 discarded" in binopt("show p.db")


def test_old_rows_outside_the_space_are_named_and_can_win_once_it_is_wider(binopt, plate, caplog):
    Path("old.csv").write_text("ligand,temp,pH,y\nXPhos,150,7,1\nBINAP,30,7,2\nPPh3,32,7.05,3")
    for _ in range(2):
        binopt("import p.db old.csv")
    assert "Trial 1 is learnt from, but cannot win" in caplog.text
    (facts,) = binopt.json("show p.db --json")
    assert [each["trial"] for each in facts["excluded"]] == [0, 1]
    assert facts["best"]["x"] == {"ligand": "PPh3", "temp": 32, "pH": 7.05}
    assert "0,XPhos,150,7.0,1.0" in binopt("export p.db")
    asked = designs(binopt, "ask p.db -n 9")
    assert all(x["ligand"] != "BINAP" and x["temp"] <= 120 for x in asked)

    Path("p.toml").write_text(PLATE.format("").replace('"XPhos"', '"BINAP"'))
    binopt("edit p.db --space p.toml")
    (facts,) = binopt.json("show p.db --json")
    assert (facts["best"]["trial"], [each["x"] for each in facts["pending"]]) == (1, asked)


@pytest.mark.parametrize("cell", ["n/a", "#REF!", "-", "PPh3."])
def test_a_slip_is_no_new_category(binopt, plate, cell):
    Path("old.csv").write_text(f"ligand,temp,pH,y\n{cell},30,7,1")
    assert f"Row 2: ligand has '{cell}'" in binopt.fails("import p.db old.csv")


def test_only_the_candidates_in_a_file_are_asked(binopt):
    Path("data").mkdir()
    Path("data/p.toml").write_text('candidates = "list.csv"\n' + PLATE.format(""))
    text = "In stock\n\nID;pH;Temp;Ligand\n1;6,1;25;dppf\n2;7;120;PPh3\n3;7,8;60;xphos\n"
    Path("data/list.csv").write_text(text)
    binopt("init p.db --space data/p.toml")
    Path("data/list.csv").write_text(text.replace("120", "hot"))  # the study has its own copy
    found = {tuple(x.values()) for x in designs(binopt, "ask p.db -n 5")}
    assert found == {("dppf", 25, 6.1), ("PPh3", 120, 7), ("XPhos", 60, 7.8)}
    assert "list.csv: Row 5: Temp has 'hot'" in binopt.fails("init b.db --space data/p.toml")


def test_descriptors_are_read_from_a_table_as_it_comes(binopt):
    numbers = np.random.default_rng(0).normal(size=(4, 1800))
    numbers[1, 5] = np.nan
    names = ["PPh3", "dppf", "XPhos", "other"]
    lines = [";".join(["file", "name", *(f"d{i}" for i in range(1800))])]
    for name, row in zip(names, numbers, strict=True):
        lines.append(";".join([f"{name}_log", name, *map(str, row)]).replace(".", ","))
    text = "\n".join(lines).replace("nan", "n/a")
    Path("d.csv").write_text(text)
    Path("p.toml").write_text(PLATE.format('descriptors = "d.csv"'))
    binopt("init p.db --space p.toml")
    expected = Categorical(["XPhos", "PPh3", "dppf"], descriptors=numbers[[2, 0, 1]]).descriptors
    np.testing.assert_array_equal(open_history("p.db").space.blocks[0].descriptors, expected)
    for wrong, message in [
        (text.replace("n/a", "about 5"), "Row 3: column 8 has 'about 5'"),
        (text.replace(";dppf", ";dppe"), "['dppf']"),
        (text.replace(";other", ";dppf"), "Rows 3 and 5"),
    ]:
        Path("d.csv").write_text(wrong)
        assert message in binopt.fails("init b.db --space p.toml")


def test_a_sequence_is_one_string(binopt):
    Path("lab.csv").write_text("Variant,Solvent,y\nVDGV,THF,1\nADGV,DMF,2\nVDAA,THF,3")
    binopt("space lab.csv -o s.toml")
    variant, solvent = tomllib.loads(Path("s.toml").read_text())["blocks"]
    assert (variant["categories"], variant["shape"]) == (list("ADGV"), [4])
    assert solvent["categories"] == ["DMF", "THF"]
    binopt("init s.db --space s.toml")
    binopt("import s.db lab.csv")
    assert best(binopt, "s.db")["x"] == {"Variant": list("VDGV"), "Solvent": "THF"}
    header, row = binopt("ask s.db --csv --fix Variant=GGAD --fix Solvent=DMF").split()
    assert (header, row) == ("trial,Variant,Solvent,y", "3,GGAD,DMF,")
    Path("lab.csv").write_text(f"{header}\n{row}0\n,GGA,DMF,1")
    assert "not a sequence of 4 letters" in binopt.fails("import s.db lab.csv")
    Path("lab.csv").write_text("Variant_0,Variant_1,Variant_2,Variant_3,Solvent,y\nG,G,A,D,DMF,0")
    binopt("import s.db lab.csv")
    assert best(binopt, "s.db")["trial"] == 3
