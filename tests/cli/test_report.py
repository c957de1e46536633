import base64
import errno
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from sklearn.linear_model import Ridge

from binopt import BinaryActiveOptimizer, minimize
from binopt.constraints import Count
from binopt.space import Categorical, Integer, Real
from binopt.surrogates import FactorizationMachineRegressor

TAGS = {"html", "head", "meta", "link", "style", "title", "body", "h1", "h2", "p", "pre"}
TAGS |= {"div", "table", "tr", "th", "td", "figure", "img", "figcaption"}


class Page(HTMLParser):
    """A report's texts, and those of each picture. It must hold nothing that runs or loads."""

    def __init__(self, path):
        super().__init__()
        self.texts, self.pictures, self.rows = [], [], []  # the rows of each table
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        assert tag in TAGS
        attributes = dict(attributes)
        assert attributes.get("src", attributes.get("href", "data:")).startswith("data:")
        self.tag = tag
        if tag in ("table", "tr"):
            (self.rows if tag == "table" else self.rows[-1]).append([])
        if tag == "img":
            svg = base64.b64decode(attributes["src"].partition(",")[2])
            assert not re.search(rb'href="(?!#|data:)', svg)
            self.pictures.append([t.text for t in ElementTree.XML(svg).iterfind(".//{*}text")])

    def handle_data(self, data):
        self.texts.append(data)
        if data.strip() and self.tag in ("th", "td"):
            self.rows[-1][-1].append(data)

    def after(self, name):
        return self.texts[self.texts.index(name) + 1]


def test_the_users_text_stays_text_on_the_page_and_in_its_pictures(binopt):
    names, key = [r"$\nope{$", "_<i>&amp;", "材料\x01"], "$k$</td>"
    space = {key: Categorical(names, shape=2), "gap": Real(0, 1)}
    study = BinaryActiveOptimizer(space, surrogate="fm", storage="a&amp;b.db", random_state=0)
    study.tell(X := study.space_.rvs(12, 0), list(range(12)), info={"note": "<u>'\"&"})
    study.ask(2)
    binopt("tell 'a&amp;b.db' 12 --failed --reason", "<b>no</b> $mesh$")
    before = dict(matplotlib.rcParams), Path("a&amp;b.db").read_bytes()
    binopt("report 'a&amp;b.db' -o page.html")
    assert before == (dict(matplotlib.rcParams), Path("a&amp;b.db").read_bytes())

    page = Page("page.html")
    assert {"a&amp;b.db", "<b>no</b> $mesh$", json.dumps({"note": "<u>'\"&"})} <= set(page.texts)
    assert page.after("pending") == "1"
    [best] = [json.loads(text) for text in page.texts if text.startswith('{"$k$')]
    assert best == {key: list(X[0][key]), "gap": X[0]["gap"]}
    _, design, leaders, parity, importance, effects, costs = page.pictures
    assert key in design
    assert {names[0], names[1], r"材料\x01"} <= {text.strip() for text in leaders if text}
    assert any(text.startswith("forward validation: 6 values") for text in parity if text)
    assert f"{key}_1" in {*importance} & {*effects} & {*costs}
    assert names[0] in effects
    assert page.rows[1][0] == ["trial", "value", f"{key}_0", f"{key}_1", "gap", "info"]
    assert page.rows[1][1][::4] == ["0", str(X[0]["gap"])]


def test_the_pareto_set_is_listed_with_its_settings_and_limited_outputs(binopt):
    goal = {"objective": ["<a>", "$b$"], "limits": {"c": (None, 10)}, "surrogate": "fm"}
    study = BinaryActiveOptimizer({"n": Integer(0, 20)}, storage="two.db", **goal)
    ns = range(12)
    study.tell([{"n": n} for n in ns], [{"<a>": abs(n - 9), "$b$": -n, "c": n} for n in ns])
    binopt("report two.db")
    page = Page("two.html")
    assert page.rows[1] == [
        ["trial", "<a>", "$b$", "c", "n"],
        ["9", "0", "-9", "9", "9"],
        ["10", "1", "-10", "10", "10"],
    ]
    assert {"Pareto set (2)", "infeasible (1)", "$b$ (lower is better)"} <= set(page.pictures[1])
    assert "outside a limit" in page.pictures[2]
    assert {"The model of <a>", "The model of $b$", "The model of c"} <= set(page.texts)


def test_without_a_feasible_trial_the_nearest_misses_are_listed(binopt):
    study = BinaryActiveOptimizer(2, objective="a", limits={"c": (5, 6)}, storage="miss.db")
    study.tell([[0, 0], [0, 1], [1, 0]], [{"a": 0, "c": c} for c in (1, 7, 3)])
    binopt("report miss.db --no-model")
    rows = Page("miss.html").rows[1]
    assert rows[1:] == [["1", "0", "7", "01"], ["2", "0", "3", "10"], ["0", "0", "1", "00"]]


def test_a_study_whose_objective_is_a_function_has_a_report(binopt):
    options = {"objective": lambda out: abs(out["s"]).max(), "storage": "f.db", "surrogate": "fm"}
    study = BinaryActiveOptimizer(6, **options)
    study.tell(X := study.space_.rvs(14, 0), [{"s": x.cumsum() * 1j} for x in X])
    binopt("report f.db")
    page = Page("f.html")
    assert f"in trial {study.get_result().best_trial} " in page.after("best")
    assert len(page.pictures) == 7


def test_an_empty_and_an_all_failed_study_have_reports(binopt):
    binopt("report run.db")
    assert Page("run.html").after("evaluations") == "0"
    binopt("ask run.db")
    binopt("tell run.db 0 --failed")
    binopt("report run.db")
    page = Page("run.html")
    assert (page.after("evaluations"), page.after("best")[:4]) == ("1, 1 failed", "none")
    assert "failed (1)" in page.pictures[0]


@pytest.mark.parametrize("option", ["", "--no-model"])
def test_a_noisy_study_has_the_winner_of_show_and_python(binopt, option):
    x0, y0 = [[0], [1]] * 10, [0, 1] * 9 + [0, -1]
    result = minimize(sum, 1, n_calls=0, x0=x0, y0=y0, noisy=True, surrogate="fm", storage="n.db")
    binopt(f"report n.db {option}")
    assert "[0]" in Page("n.html").texts
    assert f"in trial {result.best_trial} " in Page("n.html").after("best")
    assert f"in trial {result.best_trial}," in binopt("show n.db")


def test_the_trials_that_cannot_win_are_named_with_their_rule(binopt):
    rule = Count(1, high=1)
    study = BinaryActiveOptimizer(3, constraints=[rule], storage="c.db")
    study.tell([[1, 1, 0], [0, 0, 1], [1, 1, 1]], [0, 1, 2])
    binopt("report c.db")
    assert Page("c.html").after(repr(rule)) == "0, 2"


def test_the_model_is_the_one_that_the_study_was_made_with(binopt, monkeypatch):
    surrogate, ranks = FactorizationMachineRegressor(rank=3), []
    study = BinaryActiveOptimizer(8, surrogate=surrogate, storage="fm.db")
    study.tell(X := study.space_.rvs(24, 0), np.sum(X, axis=1))
    fit = FactorizationMachineRegressor.fit
    spy = lambda self, X, y: ranks.append(self.rank) or fit(self, X, y)  # noqa: E731
    monkeypatch.setattr(FactorizationMachineRegressor, "fit", spy)
    binopt("report fm.db")
    assert len(ranks) > 1
    assert set(ranks) == {3}


def test_a_write_that_fails_leaves_the_earlier_report_whole(binopt, monkeypatch):
    def full_disk(file):
        raise OSError(errno.ENOSPC, "No space left on device")

    binopt("report run.db")
    before = Path("run.html").read_bytes()
    binopt("ask run.db")
    monkeypatch.setattr("os.fsync", full_disk)
    assert "No space left" in binopt.fails("report run.db")
    assert Path("run.html").read_bytes() == before


def test_a_page_says_that_its_model_is_not_the_users_own(binopt):
    BinaryActiveOptimizer(4, surrogate=Ridge(), storage="own.db").tell([0, 1, 0, 1], 1.0)
    binopt("report own.db")
    assert Page("own.html").after("model").startswith("the default")


def test_a_large_study_makes_a_small_page_and_names_what_it_cannot_apply(binopt):
    options = {"surrogate": "fm", "constraints": [lambda x: True], "storage": "big.db"}
    X = np.random.default_rng(0).integers(2, size=(5000, 20))
    BinaryActiveOptimizer(20, **options).tell(X, X.sum(axis=1))
    binopt("report big.db --no-model")
    assert Path("big.html").stat().st_size < 300_000
    assert "<lambda>" in Page("big.html").after("not applied")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("report run.db -o run.db --force", "never overwritten"),
        ("report run.db -o link.html --force", "never overwritten"),
        ("report link.html --force", "never overwritten"),
        ("report run.db -o run.db-journal", "must end in .html"),
        ("report run.db -o mine.html", "use --force"),
        ("report run.db -o nowhere/run.html", "no folder"),
        ("report missing.db", "missing.db"),
        ("demo -o mine.html", "use --force"),
    ],
)
def test_nothing_but_a_report_is_replaced(binopt, line, message):
    Path("link.html").hardlink_to("run.db")
    Path("mine.html").write_text("mine")
    assert message in binopt.fails(line)
    assert Path("mine.html").read_text() == "mine"
    binopt("report run.db -o mine.html --force")
    assert "run.db" in Page("mine.html").texts


def test_the_demo_of_two_objectives_gives_their_pareto_set(binopt):
    assert "Pareto set" in binopt("demo window --calls 6")
    assert Page("binopt-demo.html").rows[1][0] == ["trial", "visible", "infrared", "x"]
