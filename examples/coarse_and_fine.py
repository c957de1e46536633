"""
A coarse and a fine mesh
========================

The grating solver is several times quicker at its lowest resolution. The optimizer explores there,
and spends fine calls on the designs that promise most. Only a fine result can win.
"""

import matplotlib.pyplot as plt

from binopt import minimize
from binopt.objectives import get_benchmark
from binopt.plots import plot_convergence
from binopt.space import Binary, Fidelity

solvers = {"coarse": get_benchmark("diode", resolution=1), "fine": get_benchmark("diode")}
space = {"pixels": Binary((4, 10)), "mesh": Fidelity({"coarse": 1, "fine": 6})}

result = minimize(lambda x: solvers[x["mesh"]](x["pixels"]), space, max_cost=75, random_state=0)

n_fine = result.at_target.sum()
print(f"{result.fun:.3f} after {n_fine} fine and {result.nfev - n_fine} coarse calls")
plot_convergence(result)
plt.show()
