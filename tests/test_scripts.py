"""The reproduction of the paper and the code in the docs run. `make docs` runs the examples."""

import json
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from dwave.samplers import SimulatedAnnealingSampler
from sklearn.linear_model import Ridge

from binopt._strategies._parts import SOLVERS, SURROGATES, make_parts
from binopt.solvers import DimodSolver
from binopt.space import Space

ROOT = Path(__file__).parent.parent
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]


def test_the_quick_reproduction_draws_every_study(tmp_path):
    script = ROOT / "benchmarks/reproduce_paper.py"
    subprocess.run([sys.executable, script, "--jobs", "1", "--quick", tmp_path], check=True)
    numbers = json.loads((tmp_path / "paper.json").read_text())
    figures = {path.name for path in tmp_path.glob("*.png")}
    assert figures == {f"{study}.png" for study in numbers}
    assert figures == set(
        re.findall(r"figures/(\w+.png)", (ROOT / "docs/paper.md").read_text("utf-8"))
    )
    assert numbers["solvers"]["10"]["IBO"]["hit_rate"] > 0


def test_the_harness_repeats_the_recorded_runs_of_a_peer_and_resumes(tmp_path):
    path = tmp_path / "table.csv"
    recorded = pd.read_csv(ROOT / "benchmarks/results/efficiency.csv")
    recorded = recorded.query("problem == 'nk-50' and method == 'annealing'")
    recorded[:-2].to_csv(path, index=False)
    options = "--methods", "annealing", "--problems", "nk-50", "--jobs", "1", "--table", path
    made = subprocess.check_output([sys.executable, ROOT / "benchmarks/efficiency", *options])
    assert len(made.splitlines()) == 2
    assert pd.read_csv(path)["300"].tolist() == recorded["300"].tolist()


@pytest.mark.parametrize("page", PAGES)
def test_the_code_and_links_of_a_page_work(page, tmp_path, monkeypatch):
    text = (ROOT / page).read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {"__name__": "page"})
    plt.close("all")
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert ((ROOT / page).parent / target).exists()


@pytest.mark.parametrize("name", [*SURROGATES, None])
def test_the_guides_table_says_which_parts_work_together(name):
    def parts(acquisition="auto", solver="auto"):
        return make_parts(name or Ridge(), acquisition, solver, Space(8), 0, False)

    def works(**choice):
        try:
            parts(**choice)
        except ValueError:
            return "no"
        return "yes"

    _, acquisition, solver = parts()
    (solver_name,) = (key for key, kind in SOLVERS.items() if kind == type(solver).__name__)
    cells = [
        f'`"{name}"`' if name else "a regressor with only `predict`",
        f'`"{acquisition}"`',
        f'`"{solver_name}"`',
        *{works(acquisition=rule) for rule in ("lcb", "ei")},
        works(solver="ibo"),
        works(solver=DimodSolver(SimulatedAnnealingSampler())),
        *{works(solver=other) for other in SOLVERS if other != "ibo"},
    ]
    assert f"| {' | '.join(cells)} |" in (ROOT / "docs/guide.md").read_text("utf-8")
