"""The example, the reproduction of the paper and the code in the docs all run."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def run_script(path, *arguments):
    done = subprocess.run([sys.executable, ROOT / path, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_demo_prints_two_whole_stacks():
    ours, papers = run_script("examples/solar_filter.py", "--calls", "15").split("The paper")
    assert "after 15 simulations" in ours
    assert papers.startswith(": 0.4301 after 3,025 simulations")
    for stack in (ours, papers):
        assert sum(map(int, re.findall(r"(\d+) nm", stack))) == 1200


def test_the_quick_reproduction_draws_every_study(tmp_path):
    run_script("benchmarks/reproduce_paper.py", "--jobs", "1", "--quick", tmp_path)
    numbers = json.loads((tmp_path / "paper.json").read_text())
    figures = {path.name for path in tmp_path.glob("*.png")}
    assert figures == {f"{study}.png" for study in numbers}
    assert figures == set(
        re.findall(r"figures/(\w+.png)", (ROOT / "docs/paper.md").read_text("utf-8"))
    )
    assert numbers["solvers"]["10"]["IBO"]["hit_rate"] > 0


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))])
def test_the_code_and_links_of_a_page_work(page):
    text = (ROOT / page).read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {"__name__": "page"})
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert ((ROOT / page).parent / target).exists()
