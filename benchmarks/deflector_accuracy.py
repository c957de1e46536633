"""The error and the time of the deflector benchmarks, beside meent's, on one thread.

    python benchmarks/deflector_accuracy.py

It takes two minutes, and writes benchmarks/results/deflector_accuracy.json.
"""

from functools import partial
from importlib.metadata import version
from pathlib import Path

import meent
import numpy as np
from grating_accuracy import timed
from loops import save
from threadpoolctl import threadpool_limits

from binopt.objectives import get_benchmark

RESULTS = Path(__file__).parent / "results" / "deflector_accuracy.json"
NAMES = [f"deflector-{nm}-{angle}" for nm in (900, 1000, 1100) for angle in (50, 60, 70)]
HARMONICS = (61, 81, 121, 161, 241)
CONVERGED = 8  # the resolution that errors are measured against
N_DESIGNS = 30  # of each problem


def meent_function(name, harmonics):
    """Return the problem's function as meent computes it, on its exact Fourier series."""
    problem = get_benchmark(name)
    silicon = problem.materials[1].index(problem.wavelength_nm).real
    solver = meent.call_mee(
        backend=0,
        pol=1,
        n_top=1.45,
        n_bot=1,
        fto=[harmonics // 2, 0],
        wavelength=problem.wavelength_nm,
        period=[problem.period_nm],
        thickness=[problem.row_nm],
        fourier_type=1,
    )

    def value(design):
        solver.ucell = np.where(design, silicon, 1.0)[None, None]
        return -solver.conv_solve().de_ti.ravel()[harmonics // 2 + 1]

    return value


def main():
    solvers = {
        "converged": partial(get_benchmark, resolution=CONVERGED),
        "default": get_benchmark,
        "resolution=2": partial(get_benchmark, resolution=2),
        **{f"meent, {n} harmonics": partial(meent_function, harmonics=n) for n in HARMONICS},
    }
    runs = {label: [] for label in solvers}
    for seed, name in enumerate(NAMES):  # the solvers take turns, so that load hits them alike
        designs = get_benchmark(name).space.rvs(N_DESIGNS, seed)
        for label, make in solvers.items():
            runs[label].append(timed(make(name), designs))

    converged = np.concatenate([values for values, _ in runs.pop("converged")])
    results = {}
    for label, run in runs.items():
        errors = np.abs(np.concatenate([values for values, _ in run]) - converged)
        results[label] = {
            "ms": np.mean([ms for _, ms in run]),
            "mean_error": errors.mean(),
            "max_error": errors.max(),
            "n_over_0.005": int((errors > 0.005).sum()),
        }
    versions = {package: version(package) for package in ("numpy", "scipy", "meent")}
    about = {"errors_against_resolution": CONVERGED, "n_designs": len(converged)}
    save({"versions": versions, **about, "solvers": results}, RESULTS)
    print(RESULTS.read_text())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
