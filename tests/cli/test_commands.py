import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from binopt import BinaryActiveOptimizer, minimize
from binopt.space import Binary

ROOT = Path(__file__).parents[2]


def study(path="run.db", **options):
    return BinaryActiveOptimizer(storage=path, **options)


def test_the_commands_ask_what_the_library_asks(binopt):
    method = {"surrogate": "fm", "n_initial_points": 3}
    Path("fm.toml").write_text(
        'seed = 7\nblocks = {type = "binary", shape = [2, 5]}\n'
        '[method]\nsurrogate = "fm"\nn_initial_points = 3'
    )
    binopt("init fm.db --space fm.toml --direction maximize")
    library = BinaryActiveOptimizer(Binary((2, 5)), direction="maximize", random_state=7, **method)
    for n, first in [(3, 0), (2, 3)]:
        asked = binopt.json(f"ask fm.db -n {n}")
        assert asked == [{"trial": i, "x": x.tolist()} for i, x in enumerate(library.ask(n), first)]
        for each in asked:
            y = np.ravel(each["x"]) @ range(10)
            assert binopt(f"tell fm.db {each['trial']} {y}") == ""
            library.tell(each["x"], y)
    best = binopt.json("show fm.db --json")[0]["best"]
    assert (best["x"], best["y"]) == (library.get_result().x.tolist(), max(library.yi))


def test_a_default_study_is_that_of_the_library_also_after_failures_and_a_correction(binopt):
    binopt("init gp.db --bits 10 --seed 3")
    library = BinaryActiveOptimizer(10, random_state=3)
    for step, n in enumerate([12, 2, 1, 2, 1, 1]):
        asked = binopt.json(f"ask gp.db -n {n}")
        assert [each["x"] for each in asked] == np.array(library.ask(n)).tolist()
        for trial, x in map(dict.values, asked):
            y = np.nan if x[0] else np.abs(np.diff(x)) @ np.arange(9.0)
            binopt(f"tell gp.db {trial} {y}")
            library.tell(x, y)
        if step == 2:
            binopt("tell gp.db 2 0.5 --replace")
            library.tell(y=0.5, trial=2, replace=True)
    assert 0 < np.isnan(library.yi).sum() < 12


def test_values_failures_corrections_and_withdrawals_are_kept(binopt):
    binopt("ask run.db -n 6")
    binopt("tell run.db 0 -1e-3")
    binopt("""tell run.db 1 1.5D-03 --info '{"job": 7}'""")
    binopt("tell run.db 2 --failed --reason 'the mesh broke'")
    binopt("tell run.db 3 -inf")
    binopt("tell run.db 3 --replace -.5")
    binopt("cancel run.db 4")
    result = study().get_result()
    np.testing.assert_array_equal(result.func_vals, [-0.001, 0.0015, np.nan, -0.5])
    assert (result.infos[1], result.errors[2]) == ({"job": 7}, "the mesh broke")
    (shown,) = binopt.json("show run.db --json")
    assert shown["counts"] == {"complete": 3, "failed": 1, "pending": 1, "cancelled": 1}
    assert shown["pending"][0]["x"] == study().pending[5].tolist()
    assert re.search(r"-0.5 in trial 3\n.*\npending +5\n.*the mesh broke", binopt("show run.db"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("init run.db --bits 9", "exists already"),
        ("init new.db", "--bits or --space"),
        ("init new.db --bits 10001", "limit is 10,000"),
        ("init new.db --bits many", "many"),
        ("init none/new.db --bits 4", "no folder"),
        ("ask new.db", "no study new.db"),
        ("import new.db mixed.toml", "binopt init"),
        ("init new.db --bits 20x0", "20x20"),
        ("ask run.db -n 0", "-n"),
        ("ask run.db -o run.db --force", ".csv or .xlsx"),
        ("ask run.db -o none/sheet.csv", "no folder"),
        ("show mixed.toml", "not a binopt study"),
        ("tell run.db 9 1", "no trial 9"),
        ("tell run.db 0 2", "use --replace"),
        ("tell run.db 1", "value or --failed"),
        ("tell run.db 1 0,43", "'0,43'"),
        ("tell run.db 1 --faild", "--faild"),
        ("tell run.db 1 2 --info {", "not JSON"),
        ("cancel run.db 1 0", "complete, not pending"),
        ("run run.db -- './simulate --fast'", "No shell"),
        ("demo nothing", "no benchmark"),
        ("frobnicate", "frobnicate"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(binopt, line, message):
    binopt("ask run.db -n 2")
    binopt("tell run.db 0 1")
    assert message in binopt.fails(line)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("blocks = {", "bad.toml"),
        ('direction = "up"\n{bits}', "'up'"),
        ("seed = 0.5\n{bits}", "seed"),
        ('{bits}\n[method]\nsolver = "exhaustive"', "ExhaustiveSolver"),
        ('{bits}\n[method]\nsurogate = "fm"', "surogate"),
        ('{bits}\n[[constraints]]\ntype = "count"\nvalue = 1\nlow = 49', "49"),
        ("Seed = 1\n{bits}", "'limits', 'seed'"),
        (f'blocks = {{type = "real", low = 0, high = {10**400}}}', "bad.toml"),
        ("#" * 4_000_001, "limit of 4 MB"),
    ],
    ids=range(9),
)
def test_a_wrong_space_file_starts_no_study(binopt, text, message):
    Path("bad.toml").write_text(text.replace("{bits}", 'blocks = {type = "binary", shape = 48}'))
    assert message in binopt.fails("init new.db --space bad.toml")


def test_a_mask_is_shown_as_a_grid_and_a_name_as_it_is_typed(binopt):
    binopt("init mask.db --bits 2x3")
    study("mask.db").tell([[1, 0, 0], [0, 1, 1]], 5)
    assert binopt("show mask.db").splitlines()[-2:] == ["x          1 0 0", "           0 1 1"]
    space, x = {"°C": Binary(), "mask": Binary((2, 2))}, {"°C": 1, "mask": [[0, 1], [1, 1]]}
    study("named.db", space=space).tell(x, 5)
    assert re.search("°C: 1\n +mask:\n +0 1\n +1 1\n$", binopt("show named.db"))
    study("flat.db", space={"°C": Binary()}).tell({"°C": 1}, 5)
    assert '{"°C": 1}' in binopt("show flat.db")


def test_the_space_files_of_the_manual_start_studies(binopt):
    page = (ROOT / "docs/command-line.md").read_text("utf-8")
    texts = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    assert len(texts) == 4
    for number, text in enumerate(texts):
        Path("space.toml").write_text(text, "utf-8")
        binopt(f"init {number}.db --space space.toml")


def test_the_last_designs_come_with_a_message(binopt):
    assert len(binopt.json("ask run.db -n 20")) == 16
    assert "Only 16" in binopt.messages
    assert "All 16 designs" in binopt.fails("ask run.db")


def test_a_study_with_a_python_constraint_is_told_but_not_asked(binopt):
    study("own.db", space=4, constraints=[lambda x: x[0] == 1], surrogate="fm").ask()
    binopt("tell own.db 0 5")
    assert "5 in trial 0" in binopt("show own.db")
    assert "Python function <lambda>" in binopt.fails("ask own.db")


def test_show_gives_pythons_winner_in_a_noisy_study(binopt):
    x0, y0 = [[0], [1]] * 10, [0, 1] * 9 + [0, -1]
    result = minimize(sum, 1, n_calls=0, x0=x0, y0=y0, noisy=True, storage="noisy.db")
    best = {"trial": result.best_trial, "y": pytest.approx(result.fun), "x": [0]}
    assert binopt.json("show noisy.db --json")[0]["best"] == best
    assert "estimated" in binopt("show noisy.db --estimate")


def test_a_trial_that_cannot_win_is_named_with_its_rule(binopt, caplog):
    binopt("init mixed.db --space mixed.toml")
    Path("lab.csv").write_text("coat_0,coat_1,y,turns,y_\n1,1,0,9,5\n1,1,0,8,4")
    binopt("import mixed.db lab.csv")
    assert "Trial 0 is learnt from, but cannot win" in caplog.text
    assert re.search(r"4 in trial 1\n.*\ncannot win trial 0: .*Linear", binopt("show mixed.db"))


def test_telling_and_looking_load_no_slow_library(binopt):
    binopt("init mixed.db --space mixed.toml")
    x = {"coat": [1, 1], "y": 0, "turns": 1}
    study("mixed.db", direction="maximize").tell(x, None)
    code = (
        "import contextlib, sys; from binopt.cli import main\n"
        "for line in ['--help', 'tell mixed.db 0 3 --replace', 'show mixed.db']:\n"
        "    with contextlib.suppress(SystemExit): main(line.split())\n"
        "print(sorted({'torch', 'numba', 'sklearn', 'pandas', 'matplotlib'} & set(sys.modules)))"
    )
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, env=env).stdout
    assert b"3 in trial 0" in output
    assert output.splitlines()[-1] == b"[]"


def test_the_demo_prints_two_whole_stacks(binopt):
    ours, papers = binopt("demo --calls 5").split("The paper")
    assert "after 5 simulations" in ours
    assert papers.startswith(": 0.4301 after 3,025 simulations")
    for stack in (ours, papers):
        assert sum(map(int, re.findall(r"(\d+) nm", stack))) == 1200
    assert "Its spectrum, and the target" in Path("binopt-demo.html").read_text("utf-8")
    # The best autocorrelation of three bits has an energy of 1, and so a merit factor of 9/2.
    *_, title, x = binopt("demo labs-3").splitlines()
    assert (title, len(json.loads(x))) == ("binopt: -4.5000 after 8 simulations", 3)


def test_a_tilde_that_no_shell_has_expanded_is_the_home_folder(binopt, monkeypatch, tmp_path):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    assert binopt("show ~/run.db") == binopt("show run.db")
