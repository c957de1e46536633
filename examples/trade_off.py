"""
A trade-off
===========

A window coating should pass visible light and block the sun's infrared. No design is best at both,
so the result is the Pareto set: the designs that no other beats in both goals.
"""

import matplotlib.pyplot as plt

from binopt import minimize
from binopt.objectives import get_benchmark
from binopt.plots import plot_pareto

window = get_benchmark("window")  # returns {"visible": ..., "infrared": ...}
result = minimize(
    window,
    window.space,
    objective=["visible", "infrared"],
    direction=["maximize", "minimize"],
    n_calls=50,
    random_state=0,
)

for visible, infrared in sorted(result.fun.tolist()):
    print(f"visible {visible:.3f}, infrared {infrared:.3f}")
print(f"Hypervolume against (0.7, 0.7): {result.hypervolume([0.7, 0.7]):.3f}")
plot_pareto(result)
plt.show()
