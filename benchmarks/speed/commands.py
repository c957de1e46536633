"""Cells that are whole processes: the commands, the sheets that they read, and starting Python."""

import json
import shutil
import sys
from functools import partial
from pathlib import Path

import pandas as pd
from speed import peers
from speed.cells import BITS, BOTH, OBSERVATIONS, SHORT_CAP, Job, Row
from speed.inputs import Campaign
from speed.storing import FILE

from binopt import BinaryActiveOptimizer

BINOPT = sys.executable, "-m", "binopt"
OPTUNA = Path(sys.executable).with_name("optuna")
OPTUNA_STUDY = "--storage", peers.URL, "--study-name", peers.STUDY


def on_copies(watch, file, *command):
    """Run a command, each time on `file` as it is now."""
    shutil.copy(file, "kept")
    for _ in watch:
        shutil.copy("kept", file)
        watch.run(*command)


def ask(watch, size):
    """The study has been asked before, so it holds the model's hyperparameters."""
    campaign = Campaign(size)
    optimizer = campaign.optimizer(storage=FILE)
    designs = optimizer.ask(1)
    optimizer.tell(designs, campaign.evaluate(designs))
    on_copies(watch, FILE, *BINOPT, "ask", FILE)


def on_study(name, *arguments):
    """Return the job of a command on a study with one pending trial, whose number is {n}."""

    def function(watch, size):
        Campaign(size).optimizer(storage=FILE, n_initial_points=10**9).ask()
        command, *rest = (each.format(n=size.n) for each in arguments)
        on_copies(watch, FILE, *BINOPT, command, FILE, *rest)

    return Job(f"binopt command {name}", function)


def on_optuna_study(command, *arguments):
    def function(watch, size):
        campaign = Campaign(size)
        study = peers.optuna_study(campaign, storage=peers.URL)
        if command == "tell":
            study.ask()
        to_json = peers.load_optuna().distributions.distribution_to_json
        sites = peers.distributions(campaign.space)
        space = json.dumps({name: json.loads(to_json(kind)) for name, kind in sites.items()})
        rest = [each.format(n=size.n, space=space) for each in arguments]
        on_copies(watch, peers.DATABASE, OPTUNA, command, *OPTUNA_STUDY, *rest)

    return Job(f"Optuna, command {command}", function, cap=SHORT_CAP)


def write_sheet(size, name):
    campaign = Campaign(size)
    frame = pd.DataFrame(campaign.designs, columns=campaign.space.site_names)
    frame = frame.assign(y=campaign.values)
    (frame.to_csv if name.endswith("csv") else frame.to_excel)(name, index=False)


def import_sheet(watch, size, name):
    write_sheet(size, name)
    BinaryActiveOptimizer(size.bits, storage=FILE).suggest()  # makes the empty study
    on_copies(watch, FILE, *BINOPT, "import", FILE, name)


def python(watch, size, code, sheet=None):
    if sheet:
        write_sheet(size, sheet)
    for _ in watch:
        watch.run(sys.executable, "-c", code.format(**size._asdict()))


def script(name, code, sheet=None):
    return Job(name, partial(python, code=code, sheet=sheet))


def init(watch, size):
    block = '[[blocks]]\nname = "switch{}"\ntype = "categorical"\ncategories = ["off", "on"]\n'
    Path("space.toml").write_text("\n".join(map(block.format, range(size.bits))))
    for lap in watch:
        watch.run(*BINOPT, "init", f"{lap}.db", "--space", "space.toml")


def importing(suffix, reader):
    name = f"sheet.{suffix}"
    peer = script(f"pandas, read {suffix}", f"import pandas; pandas.{reader}('{name}')", name)
    job = Job(f"binopt command import {suffix}", partial(import_sheet, name=name))
    return Row(f"`import`, {suffix}", job, [peer], BOTH)


def exporting(suffix, peer):
    job = on_study(f"export {suffix}", "export", "-o", f"sheet.{suffix}", "--force")
    return Row(f"`export`, {suffix}", job, [peer], BOTH)


TO_XLSX = "import pandas; pandas.read_csv('sheet.csv').to_excel('sheet.xlsx', index=False)"
COMMANDS = [
    Row(
        "`ask`",
        Job("binopt command ask", ask),
        [on_optuna_study("ask", "--sampler", "GPSampler", "--search-space", "{space}")],
        BOTH,
    ),
    Row(
        "`tell`",
        on_study("tell", "tell", "{n}", "0.5"),
        [on_optuna_study("tell", "--trial-number", "{n}", "--values", "0.5")],
        BOTH,
    ),
    Row("`show`", on_study("show", "show"), [on_optuna_study("best-trial")], OBSERVATIONS),
    Row("`init --space`, a block a bit", Job("binopt command init", init), sizes=BITS),
    importing("csv", "read_csv"),
    importing("xlsx", "read_excel"),
    exporting("csv", on_optuna_study("trials", "--format", "json")),
    exporting("xlsx", script("pandas, write xlsx", TO_XLSX, "sheet.csv")),
    Row("`report`", on_study("report", "report"), sizes=BOTH),
    Row(
        "`report --no-model`", on_study("plain report", "report", "--no-model"), sizes=OBSERVATIONS
    ),
]

FIRST_ASK = """
import numpy as np
from binopt import BinaryActiveOptimizer
rng = np.random.default_rng(0)
optimizer = BinaryActiveOptimizer({bits}, surrogate="SURROGATE", random_state=0)
X = rng.integers(2, size=(30, {bits}))
optimizer.tell(X, X @ rng.normal(size={bits}))
optimizer.ask()
"""
OPTUNAS_FIRST_ASK = """
import numpy as np, optuna
weights = np.random.default_rng(0).normal(size={bits})
study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=0, n_startup_trials=30))
def objective(trial):
    return weights @ [trial.suggest_categorical(str(i), [0, 1]) for i in range({bits})]
study.optimize(objective, 31)
"""
STARTING = [
    Row(
        "start Python, import the optimizer",
        script("binopt start, import", "from binopt import BinaryActiveOptimizer"),
        [script("Optuna, start, import", "from optuna import create_study")],
    ),
    *(
        Row(
            f"and ask {name} once, on 30 results",
            script(f"binopt start, ask {name}", FIRST_ASK.replace("SURROGATE", name)),
            [script("Optuna GP, start, ask", OPTUNAS_FIRST_ASK)] if name == "gp" else (),
        )
        for name in ("gp", "fm", "cnn")
    ),
]
