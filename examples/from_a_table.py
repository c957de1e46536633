"""
The next experiments, from a table
==================================

Forty runs of a reaction are in a table. Which three should come next? ``fit`` and ``suggest``
answer without any loop.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from binopt import BinaryActiveOptimizer
from binopt.plots import plot_effects, plot_importance, plot_parity
from binopt.space import Categorical, Integer, Real, Space

space = {
    "solvent": Categorical(["water", "ethanol", "toluene"]),
    "catalyst": Categorical(["Pd", "Ni", "Cu"]),
    "stirred": Categorical([False, True]),
    "hours": Integer(1, 12),
    "celsius": Real(20, 120),
}

# A made-up table stands in for pd.read_csv("runs.csv"). Stirring has no effect in it.
runs = pd.DataFrame(Space(space).rvs(40, random_state=0))
runs["yield"] = (
    40 * np.exp(-(((runs.celsius - 85) / 35) ** 2))
    + 20 * (runs.catalyst == "Pd")
    + 10 * (runs.solvent == "ethanol")
    + 6 * np.log(runs.hours)
    + np.random.default_rng(0).normal(0, 2, len(runs))
)
print(runs.head().round(1))

# %%
# Columns are matched to the space by name.

optimizer = BinaryActiveOptimizer(space, direction="maximize", noisy=True, random_state=0)
optimizer.fit(runs.drop(columns="yield"), runs["yield"])

plan = pd.DataFrame(optimizer.suggest(3))
mean, std = optimizer.predict(plan, return_std=True)
print(plan.assign(expected=mean, std=std).round(1))

# %%
# See how well the model predicts runs that it has not seen, and what matters to it.

plot_parity(optimizer, cv=5)

# %%
plot_importance(optimizer)

# %%
# Which settings are good.

plot_effects(optimizer)
plt.show()
