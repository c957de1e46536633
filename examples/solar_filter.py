"""Design the paper's window coating: 24 layers of four materials, which is 48 bits.

The coating should pass visible light and reflect the rest of the sun's. Lower values are better.
"""

import argparse
from itertools import groupby

from binopt import minimize
from binopt.callbacks import StopAtDeadline
from binopt.objectives import get_benchmark

PAPERS_BITS = "000011110101000000001111000000111100000011110000"
PAPERS_EVALUATIONS = 3025

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--calls", type=int, default=1500, help="the most simulations")
parser.add_argument("--seconds", type=float, default=170, help="the longest time")
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()

problem = get_benchmark("filter4-48")
result = minimize(
    problem,
    problem.space,
    n_calls=options.calls,
    callback=StopAtDeadline(options.seconds),
    random_state=options.seed,
    verbose=True,
)


def show(title, design, n_evaluations):
    print(f"\n{title}: {problem(design):.4f} after {n_evaluations:,} simulations")
    for material, layers in groupby(design):
        n_layers = len(list(layers))
        thickness = n_layers * problem.thickness_nm / problem.n_layers
        print(f"  {material:<6}{thickness:4.0f} nm  {'#' * 2 * n_layers}")


print("\nLayers are listed from the side that faces the light. Lower values are better.")
show("binopt", result.x, result.nfev)
show("The paper", problem.space.inverse_transform([list(PAPERS_BITS)])[0], PAPERS_EVALUATIONS)
