"""The grating solver's error against its time, beside meent's, on one thread.

    python benchmarks/grating_accuracy.py

It takes a few minutes, nearly all in meent, and writes benchmarks/results/grating_accuracy.json.
"""

import time
from importlib.metadata import version
from pathlib import Path

import meent
import numpy as np
from loops import save
from threadpoolctl import threadpool_limits

from binopt.objectives import GratingDiode, get_benchmark

RESULTS = Path(__file__).parent / "results" / "grating_accuracy.json"
HARMONICS = (81, 161, 241, 321, 481, 641)
RESOLUTIONS = (2, 3, 4, 6)
CONVERGED = 10  # the resolution that errors are measured against
N_DESIGNS = 100
N_PEER_DESIGNS = 8


def timed(func, arguments):
    """Return func of each argument, and the mean CPU time of a call in ms."""
    start = time.process_time()
    values = np.array([func(argument) for argument in arguments])
    return values, 1000 * (time.process_time() - start) / len(arguments)


def meent_value(problem, design, harmonics):
    """Return the diode's value from one forward solve, on meent's exact Fourier series."""
    metal = np.repeat(design == 1, 8, axis=1)  # a neck is one of these columns
    for upper, lower in (metal[:2], metal[2:]):
        alone = lower & ~upper
        lower |= upper & (np.roll(alone, 1) | np.roll(alone, -1))
    silver = problem.metal.index(problem.wavelength_nm).conjugate()  # meent's is n − ik
    glass = problem.dielectric.index(problem.wavelength_nm).real
    rows = np.where(metal, silver, [[1], [glass], [glass], [glass]])
    solver = meent.call_mee(
        backend=0,
        pol=1,
        n_top=1,
        n_bot=glass,
        fto=[harmonics // 2, 0],
        wavelength=problem.wavelength_nm,
        period=[problem.period_nm],
        ucell=np.insert(rows, 2, glass, axis=0)[:, None],
        thickness=[problem.row_nm] * 2 + [problem.spacer_nm] + [problem.row_nm] * 2,
        fourier_type=1,
    )
    orders = solver.conv_solve().de_ti.ravel()
    # By reciprocity the backward transmittance is the forward zero order.
    return 1 - (orders.sum() - orders[harmonics // 2])


def errors_and_times():
    problem = get_benchmark("diode")
    problem(np.zeros(problem.space.shape, int))  # loads the kernel
    # Each design is seen once, and the simulator keeps nothing from one design to the next.
    designs = problem.space.rvs(N_DESIGNS, 0)
    converged, _ = timed(GratingDiode(metal=problem.metal, resolution=CONVERGED), designs)

    def measure(func, n):
        values, ms = timed(func, designs[:n])
        errors = np.abs(values - converged[:n])
        return {"ms": ms, "mean_error": errors.mean(), "max_error": errors.max()}

    by_resolution = {
        resolution: measure(GratingDiode(metal=problem.metal, resolution=resolution), N_DESIGNS)
        for resolution in RESOLUTIONS
    }
    ours = measure(problem, N_PEER_DESIGNS)
    by_harmonics = {}
    for harmonics in HARMONICS:
        peer = measure(lambda x, n=harmonics: meent_value(problem, x, n), N_PEER_DESIGNS)
        by_harmonics[harmonics] = peer | {"speedup": peer["ms"] / ours["ms"]}
        print(f"meent, {harmonics} harmonics: {by_harmonics[harmonics]}", flush=True)
        if peer["mean_error"] <= ours["mean_error"]:
            break
    return {
        "errors_against_resolution": CONVERGED,
        "alone": {"n_designs": N_DESIGNS, "by_resolution": by_resolution},
        "against_meent": {"n_designs": N_PEER_DESIGNS, "default": ours, "meent": by_harmonics},
    }


def main():
    versions = {package: version(package) for package in ("numpy", "numba", "meent")}
    with threadpool_limits(1):
        save({"versions": versions, "diode": errors_and_times()}, RESULTS)
    print(RESULTS.read_text())


if __name__ == "__main__":
    main()
