"""Outputs, limits and several objectives, through the commands and their sheets."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from binopt import BinaryActiveOptimizer
from binopt.cli import main
from binopt.cli._study import open_history

WINDOW = """\
bits,Visible,infrared,cost,by
0001,0.90,0.30,3,Jo
0010,0.97,0.50,1,Jo
0100,0.95,0.60,2,Al
1000,0.98,0.70,4,Al
1001,0.99,,4,Al
"""


def shown(binopt, path):
    return binopt.json(f"show {path} --json")[0]


def outputs(path):
    return [trial.outputs for trial in open_history(path).told]


@pytest.fixture
def window(binopt):
    Path("w.toml").write_text(
        'objective = "infrared"\nlimits = {visible = {low = 0.96}}\n'
        'blocks = {type = "binary", shape = 4}'
    )
    Path("w.csv").write_text(WINDOW)
    binopt("init w.db --space w.toml")
    binopt("import w.db w.csv")


def test_a_sheet_has_a_column_for_each_output(binopt, window):
    assert "Row 6 is not recorded yet, since it lacks ['infrared']" in binopt.messages
    assert shown(binopt, "w.db")["best"] == {
        "trial": 1,
        "y": 0.5,
        "x": [0, 0, 1, 0],
        "outputs": {"visible": 0.97, "infrared": 0.5, "cost": 1},
    }
    assert "minimize infrared, with visible ≥ 0.96" in binopt("show w.db")
    Path("w.csv").write_text(WINDOW.replace("0.97", "0.79"))
    assert "visible is 0.79, but this design has 0.97" in binopt.faults("import w.db w.csv")[-1]
    binopt("import w.db w.csv --replace")
    assert shown(binopt, "w.db")["best"]["trial"] == 3
    Path("w.csv").write_text("bits,infrared\n1111,0.1")
    assert "lacks the columns ['visible']" in binopt.fails("import w.db w.csv")


def test_another_goal_scores_every_trial_anew(binopt, window):
    binopt("ask w.db")
    binopt("edit w.db --limit visible=0.995:")
    facts = shown(binopt, "w.db")
    assert (facts["best"], facts["nearest_miss"]["trial"]) == (None, 3)
    assert "the nearest miss is trial 3" in binopt("show w.db")
    binopt(
        "edit w.db --objective cost --direction maximize --limit visible=: --limit infrared=:0.6"
    )
    assert shown(binopt, "w.db")["best"]["trial"] == 0
    binopt(
        "edit w.db --objective visible --objective infrared --direction maximize "
        "--direction minimize --limit infrared=:"
    )
    facts = shown(binopt, "w.db")
    front = {each["trial"]: each["y"] for each in facts["pareto"]}
    assert front == {0: [0.9, 0.3], 1: [0.97, 0.5], 3: [0.98, 0.7]}
    assert (facts["best"], facts["counts"]["pending"]) == (None, 1)
    assert "1     0.97       0.5  [0, 0, 1, 0]" in binopt("show w.db")
    binopt("edit w.db --objective visible")
    assert shown(binopt, "w.db")["best"]["y"] == 0.98


def test_a_column_that_is_added_to_an_old_sheet_serves_a_later_goal(binopt):
    for text in ("bits,y\n0001,1\n0010,2", "bits,y,cost\n0001,1,9\n0010,2,8\n0100,3,n/a"):
        Path("lab.csv").write_text(text)
        binopt("import run.db lab.csv")
    binopt("edit run.db --objective cost")
    assert outputs("run.db") == [{"y": 1, "cost": 9}, {"y": 2, "cost": 8}]
    assert shown(binopt, "run.db")["best"]["y"] == 8


def test_outputs_are_told_as_pairs_or_as_json(binopt):
    binopt("ask run.db -n 4")
    text = '{"y": -1, "s": {"re": [1, 3], "im": [2, 0]}, "z": {"re": 2, "im": -1}}'
    binopt("tell run.db 0 y=-1 z=2-1j", 's={"re": [1, 3], "im": [2, 0]}')
    binopt("tell run.db 1", text)
    assert CliRunner().invoke(main, ["tell", "run.db", "2", "-"], input=text).exit_code == 0
    np.testing.assert_equal(outputs("run.db"), [{"y": -1, "s": [1 + 2j, 3], "z": 2 - 1j}] * 3)
    assert "shape" in binopt.fails("tell run.db 2 y=1 s=[1,2,3] --replace")
    assert re.search("lack 'y'.* kept as trial 3", binopt.run("tell run.db 3 cost=7").stderr)
    assert ",7.0,unusable," in binopt("export run.db")
    assert "named twice" in binopt.fails("tell run.db 3 y=1 y=2")


def test_a_list_of_directions_takes_a_number_for_each(binopt):
    binopt("init two.db --bits 4 --direction maximize --direction minimize")
    header, *rows = binopt("ask two.db -n 3 --csv").split()
    assert header.endswith("x3,y_0,y_1")
    binopt("tell two.db 0 1 -1")
    Path("lab.csv").write_text(f"{header}\n{rows[1][:-1]}2,0\n{rows[2][:-1]}failed,")
    binopt("import two.db lab.csv")
    facts = shown(binopt, "two.db")
    assert sorted(each["y"] for each in facts["pareto"]) == [[1, -1], [2, 0]]
    assert facts["counts"]["failed"] == 1


@pytest.mark.parametrize("sheet", ["e.csv", "e.xlsx"])
def test_outputs_come_back_exactly_from_an_export(binopt, sheet):
    rng = np.random.default_rng(0)
    optimizer = BinaryActiveOptimizer(storage="run.db")
    for index, x in enumerate(optimizer.ask(3)):
        told = {"y": rng.normal(), "x0": rng.normal(), "error": 1e-310, "map": rng.random((2, 3))}
        told |= {"s_21": rng.normal(size=(10_000 if index == 1 else 0, 2)) @ [1, 1j], "z": -1j / 3}
        optimizer.tell(x, {name: value for name, value in told.items() if np.size(value)})
    optimizer.tell(optimizer.ask(), None)
    binopt(f"export run.db -o {sheet}")
    binopt("init b.db --bits 4 --limit x0=-9:9")
    for study in ("run.db", "b.db", "b.db"):
        binopt(f"import {study} {sheet}")
    np.testing.assert_equal(outputs("b.db")[:3], outputs("run.db")[:3])
    assert [(t.state, t.info) for t in open_history("b.db").told[2:]] == [
        ("complete", None),
        ("failed", None),
    ]
    assert len(open_history("run.db").log) == 8


def test_xlsx_is_refused_for_more_outputs_than_it_has_columns(binopt):
    BinaryActiveOptimizer(storage="run.db").tell([0] * 4, {"y": 1, "s": np.zeros(17_000)})
    assert "Write a .csv file" in binopt.fails("export run.db -o e.xlsx")
    assert not Path("e.xlsx").exists()


def test_a_bad_entry_of_an_array_is_named(binopt):
    binopt("init t.db --bits 4 --limit T=0:")
    Path("lab.csv").write_text("bits,y,T_1,T_2\n0001,1,0.5,0.25\n0010,1,0.5,")
    assert "Row 3: T_2 is blank" in binopt.fails("import t.db lab.csv")
    Path("lab.csv").write_text("bits,y,T_2,T_1\n0001,1,0.5,0.25")
    binopt("import t.db lab.csv")
    assert outputs("t.db")[0]["T"].tolist() == [0.25, 0.5]


def test_a_sheet_has_predictions_which_are_not_taken_for_results(binopt):
    Path("s.toml").write_text('blocks = [{name = "t", type = "real", low = 0, high = 1}]')
    binopt("init p.db --space s.toml --seed 0 --objective gain --limit cost=:0.9")
    assert binopt("ask p.db --csv").split()[0] == "trial,t,gain,cost"
    lines = [f"{t},{100 * (t - 0.42) ** 2},{t}" for t in np.linspace(0, 1, 26)]
    Path("old.csv").write_text("\n".join(["t,gain,cost", *lines]))
    binopt("import p.db old.csv")
    binopt("ask p.db -n 2 -o lab.csv")
    rows = list(csv.DictReader(Path("lab.csv").read_text().splitlines()))
    for row in rows:
        t = float(row["t"])
        for name, truth in (("gain", 100 * (t - 0.42) ** 2), ("cost", t)):
            low, mean, high = (
                float(row[f"predicted_{name}{end}"]) for end in ("_low", "", "_high")
            )
            assert low <= mean <= high
            assert mean == pytest.approx(truth, abs=0.5)
    binopt("import p.db lab.csv")
    assert "Recorded 0 values" in binopt.messages
    Path("lab.csv").write_text(Path("lab.csv").read_text().replace(",,\n", ",5,0.5\n"))
    binopt("import p.db lab.csv")
    last = open_history("p.db").told[-1]
    assert (last.outputs, last.info) == ({"gain": 5, "cost": 0.5}, None)


def test_the_json_of_show_is_strict(binopt):
    binopt("ask run.db")
    binopt("tell run.db 0 y=1 s=[NaN,1]")
    facts = json.loads(binopt("show run.db --json"), parse_constant=pytest.fail)
    assert facts["best"]["outputs"]["s"] == [None, 1]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_outputs_with_like_names_and_truth_values_survive_a_sheet(binopt, suffix):
    outputs = {"T": [1, 2], "t": [3, 4], "T_0": 5, "r": 6, "R": 7, "ok": True}
    optimizer = BinaryActiveOptimizer(4, objective="r", limits={"ok": (1, None)}, storage="a.db")
    optimizer.tell(optimizer.ask(), outputs)
    table = optimizer.summarize().to_dataframe()
    assert (table.T_0[0], table.T_0_[0]) == (1, 5)
    binopt(f"export a.db -o a.{suffix}")
    binopt(f"import a.db a.{suffix}")
    assert "1 were known" in binopt.messages
    binopt("init b.db --bits 4 --objective r --limit ok=1: --limit t=0:")
    binopt(f"import b.db a.{suffix}")
    back = {name: np.array(v).tolist() for name, v in open_history("b.db").told[0].outputs.items()}
    assert back | {"T_0": back["T_0_"]} == outputs | {"T_0_": 5}
    binopt("ask b.db")
    binopt("tell b.db 1 r=0 t=[1,1] ok=false")
    assert binopt.json("show b.db --json")[0]["best"]["trial"] == 0


def test_an_export_has_the_value_of_a_function(binopt):
    optimizer = BinaryActiveOptimizer(4, objective=lambda out: out["s"].sum(), storage="a.db")
    optimizer.tell(optimizer.ask(2), [{"s": [1, 2]}, None])
    binopt("export a.db -o a.csv")
    rows = csv.DictReader(Path("a.csv").read_text().splitlines())
    assert [row["score"] for row in rows] == ["3.0", ""]
    binopt("import a.db a.csv")
    assert list(open_history("a.db").told[0].outputs) == ["s"]
