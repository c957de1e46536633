"""Random histories give the same study in memory, in a store and through the commands.

All three are compared with a list of trials that the test keeps for itself.
"""

import json
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from binopt import BinaryActiveOptimizer
from binopt._tables import outputs_as_json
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
objective = "loss"
limits = {cost = {high = 1}}
method = {n_initial_points = 100}
"""


@dataclass
class Expected:
    x: dict
    state: str = "pending"
    outputs: dict | None = None


class Studies:
    """Does each step in all three ways, and to the expected trials."""

    def __init__(self, binopt, seed):
        self.binopt, self.rng, self.trials = binopt, random.Random(seed), []
        self.direction = ["minimize", "maximize"][seed % 2]
        self.init = f"--space space.toml --direction {self.direction} --seed {seed}"
        options = {"constraints": [RULE], "direction": self.direction, "n_initial_points": 100}
        options |= {"objective": "loss", "limits": {"cost": (None, 1)}}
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
        self._tell("pending", self._outputs(), "")

    def fail(self):
        self._tell("pending", None, "")

    def correct(self):
        state = self.rng.choice(["complete", "failed", "discarded"])
        self._tell(state, self.rng.choice([None, self._outputs(), self._outputs()]), "--replace")

    def tell_unasked(self):
        """Tell a design that may break the rule, or now and then repeat a design."""
        x = {"on": 1, "metal": "=1", "y": round(self.rng.uniform(-1, 3), 6)}
        if (number := self._pick("complete")) is not None and self.rng.random() < 0.3:
            x = self.trials[number].x
        y = self._outputs()
        self.memory.tell(x, y)
        self.store.tell(x, y)
        cells = [*x.values(), y["loss"], y["cost"], *y["s"]]
        Path("row.csv").write_text("on,metal,y,loss,cost,s_0,s_1\n" + ",".join(map(str, cells)))
        self.binopt("import c.db row.csv --repeat")
        self.trials.append(Expected(x, "complete", y))

    def cancel(self):
        if (number := self._pick("pending")) is not None:
            self.memory.cancel(trial=number)
            self.store.cancel(trial=number)
            self.binopt(f"cancel c.db {number}")
            self.trials[number].state = "cancelled"

    def discard(self):
        if (number := self._pick(self.rng.choice(["complete", "failed"]))) is not None:
            self.memory.discard(trial=number)
            self.store.discard(trial=number)
            self.binopt(f"discard c.db {number}")
            self.trials[number].state = "discarded"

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
        allowed = [e.outputs["loss"] for e in complete if e.x["y"] <= 2 and e.outputs["cost"] <= 1]
        if len({repr(each.x) for each in complete}) == len(complete):  # or else it is an estimate
            choose = min if self.direction == "minimize" else max
            assert (best and best["y"]) == choose(allowed, default=None)

    def _winner(self):
        best = self.binopt.json("show c.db --json")[0]["best"]
        return best and {key: best[key] for key in ("trial", "y", "x")}

    def _outputs(self):
        loss, cost, re, im = (self.rng.gauss() for _ in range(4))
        return {"loss": loss, "cost": cost, "s": [complex(re, im), 1j]}

    def _pick(self, state):
        numbers = [n for n, each in enumerate(self.trials) if each.state == state]
        return self.rng.choice(numbers) if numbers else None

    def _tell(self, state, y, option):
        if (number := self._pick(state)) is not None:
            self.memory.tell(y=y, trial=number, replace=bool(option))
            self.store.tell(y=y, trial=number, replace=bool(option))
            result = "--failed" if y is None else json.dumps(outputs_as_json(y))
            self.binopt(f"tell c.db {number} {option}", result)
            self.trials[number].state = "failed" if y is None else "complete"
            self.trials[number].outputs = y


def trials_of(optimizer):
    study = optimizer.study_
    study.refresh()
    return [
        Expected(
            study.space.inverse_transform([trial.row])[0],
            trial.state,
            trial.outputs
            and {name: np.array(each).tolist() for name, each in trial.outputs.items()},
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
        "discard",
        "reopen",
        "export_and_import",
    ]
    for step in ["ask", *studies.rng.choices(steps, k=25), "export_and_import"]:
        getattr(studies, step)()
        studies.check()
