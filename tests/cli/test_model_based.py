"""Random histories give the same study in memory, in a store and through the commands.

All three are compared with a list of trials that the test keeps for itself.
"""

import math
import random
from dataclasses import dataclass
from pathlib import Path

import pytest

from binopt import BinaryActiveOptimizer
from binopt.constraints import Linear
from binopt.space import Binary, Categorical, Real

SPACE = {"on": Binary(), "metal": Categorical(["Co", "CO", "=1"]), "y": Real(-1, 3)}
RULE = Linear([1], high=2, key="y")
SPACE_FILE = """
blocks = [
    {name = "on", type = "binary"},
    {name = "metal", type = "categorical", categories = ["Co", "CO", "=1"]},
    {name = "y", type = "real", low = -1, high = 3},
]
constraints = [{type = "linear", coefficients = [1], high = 2, key = "y"}]
method = {n_initial_points = 100}
"""


@dataclass
class Expected:
    x: dict
    state: str = "pending"
    y: float | None = None


class Studies:
    """Does each step in all three ways, and to the expected trials."""

    def __init__(self, binopt, seed):
        self.binopt, self.rng, self.trials = binopt, random.Random(seed), []
        self.direction = ["minimize", "maximize"][seed % 2]
        self.init = f"--space space.toml --direction {self.direction} --seed {seed}"
        options = {"constraints": [RULE], "direction": self.direction, "n_initial_points": 100}
        self.memory = BinaryActiveOptimizer(SPACE, random_state=seed, **options)
        self.store = BinaryActiveOptimizer(SPACE, random_state=seed, storage="s.db", **options)
        Path("space.toml").write_text(SPACE_FILE)
        binopt(f"init c.db {self.init}")

    def ask(self):
        n = self.rng.randint(1, 3)
        designs = [each["x"] for each in self.binopt.json(f"ask c.db -n {n}")]
        assert self.memory.ask(n) == self.store.ask(n) == designs
        self.trials += map(Expected, designs)

    def tell(self):
        self._tell("pending", self.rng.gauss(), "")

    def fail(self):
        self._tell("pending", None, "")

    def correct(self):
        state = self.rng.choice(["complete", "failed"])
        self._tell(state, self.rng.choice([None, self.rng.gauss(), self.rng.gauss()]), "--replace")

    def tell_unasked(self):
        """Tell a design that may break the rule, or now and then repeat a design."""
        x = {"on": 1, "metal": "=1", "y": round(self.rng.uniform(-1, 3), 6)}
        if (number := self._pick("complete")) is not None and self.rng.random() < 0.3:
            x = self.trials[number].x
        y = self.rng.gauss()
        self.memory.tell(x, y)
        self.store.tell(x, y)
        Path("row.csv").write_text(f"on,metal,y,y_\n{x['on']},{x['metal']},{x['y']},{y}")
        self.binopt("import c.db row.csv --repeat")
        self.trials.append(Expected(x, "complete", y))

    def cancel(self):
        if (number := self._pick("pending")) is not None:
            self.memory.cancel(trial=number)
            self.store.cancel(trial=number)
            self.binopt(f"cancel c.db {number}")
            self.trials[number].state = "cancelled"

    def reopen(self):
        self.store = BinaryActiveOptimizer(storage="s.db")

    def export_and_import(self):
        sheet, copy = self.rng.choice(["e.csv", "e.xlsx"]), f"{self.rng.getrandbits(32)}.db"
        self.binopt(f"export {self.rng.choice(['c.db', 's.db'])} -o {sheet} --force")
        self.binopt(f"init {copy} {self.init}")
        for study in ("c.db", "s.db", copy, copy):
            self.binopt(f"import {study} {sheet}")
        told = [each for each in self.trials if each.state in ("complete", "failed")]
        assert trials_of(BinaryActiveOptimizer(storage=copy)) == told
        (shown,), best = self.binopt.json(f"show {copy} --json"), self._winner()
        assert (shown["best"] and shown["best"]["x"]) == (best and best["x"])

    def check(self):
        for optimizer in (self.memory, self.store, BinaryActiveOptimizer(storage="c.db")):
            assert trials_of(optimizer) == self.trials
        best = self._winner()
        assert winner_of(self.memory) == winner_of(self.store) == best
        complete = [each for each in self.trials if each.state == "complete"]
        allowed = [each.y for each in complete if each.x["y"] <= 2]
        assert (best is None) == (not allowed)
        if allowed and len({repr(each.x) for each in complete}) == len(complete):
            assert best["y"] == (min if self.direction == "minimize" else max)(allowed)

    def _winner(self):
        return self.binopt.json("show c.db --json")[0]["best"]

    def _pick(self, state):
        numbers = [n for n, each in enumerate(self.trials) if each.state == state]
        return self.rng.choice(numbers) if numbers else None

    def _tell(self, state, y, option):
        if (number := self._pick(state)) is not None:
            self.memory.tell(y=y, trial=number, replace=bool(option))
            self.store.tell(y=y, trial=number, replace=bool(option))
            self.binopt(f"tell c.db {number} {'--failed' if y is None else y} {option}")
            self.trials[number].state = "failed" if y is None else "complete"
            self.trials[number].y = y


def trials_of(optimizer):
    study = optimizer.study_
    study.refresh()
    return [
        Expected(
            study.space.inverse_transform([trial.row])[0],
            trial.state,
            None if math.isnan(trial.value) else trial.value,
        )
        for trial in study.trials
    ]


def winner_of(optimizer):
    result = optimizer.summarize()
    if not result.success:
        return None
    return {"trial": result.best_trial, "y": pytest.approx(result.fun), "x": result.x}


@pytest.mark.parametrize("seed", range(4))
def test_any_history_is_the_same_everywhere(binopt, seed):
    studies = Studies(binopt, seed)
    steps = [
        "ask",
        "tell",
        "tell",
        "fail",
        "correct",
        "tell_unasked",
        "cancel",
        "reopen",
        "export_and_import",
    ]
    for step in ["ask", *studies.rng.choices(steps, k=25), "export_and_import"]:
        getattr(studies, step)()
        studies.check()
