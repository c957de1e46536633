"""Time the two simulators against tmm-faster and meent, on one thread, and record their errors.

    pip install tmm-faster meent
    python benchmarks/simulator_speed.py

It takes a few minutes, nearly all in meent, and writes results/simulator_speed.json.
"""

import json
import time
from importlib.metadata import version
from pathlib import Path

import meent
import numpy as np
import tmm_faster
from threadpoolctl import threadpool_limits

from binopt.objectives import GratingDiode, get_benchmark

RESULTS = Path(__file__).parent / "results" / "simulator_speed.json"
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


def filter_speed():
    problem = get_benchmark("filter4-48")
    wavelengths = problem.wavelengths_nm
    media = [*problem.materials, problem.incident, problem.substrate]
    table = np.column_stack([medium.index(wavelengths) for medium in media])
    depths = [np.inf, *[problem.thickness_nm / problem.n_layers] * problem.n_layers, np.inf]

    def peer(indices):
        return tmm_faster.calc_coherent(indices, depths, [0.0], wavelengths)["T_s"].ravel()

    rounds = []
    for seed in range(6):  # the two take turns, so that a busy spell slows both
        designs = problem.space.rvs(5000, seed)
        # The peer is timed on its spectrum alone, with its input made beforehand.
        stacks = [table.take([-2, *row, -1], axis=1) for row in problem.space.levels(designs[:30])]
        spectra, peer_ms = timed(peer, stacks)
        _, ms = timed(problem, designs)
        _, batch_ms = timed(problem.evaluate_rows, [problem.space.transform(designs)])
        rounds.append((ms, batch_ms / len(designs), peer_ms))
    ms, batch_ms, peer_ms = np.median(rounds[1:], axis=0)  # the first round loads the kernel
    ours = [problem.transmittance(design) for design in designs[: len(spectra)]]
    return {
        "ms": ms,
        "ms_in_a_batch": batch_ms,
        "tmm_faster_ms": peer_ms,
        "speedup": peer_ms / ms,
        "largest_difference_in_T": np.abs(spectra - ours).max(),
    }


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


def diode_speed():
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
    packages = ("numpy", "numba", "tmm-faster", "meent")
    with threadpool_limits(1):
        results = {
            "versions": {package: version(package) for package in packages},
            "filter4-48": filter_speed(),
            "diode": diode_speed(),
        }
    rounded = json.loads(json.dumps(results), parse_float=lambda text: float(f"{float(text):.3g}"))
    RESULTS.write_text(json.dumps(rounded, indent=2) + "\n")
    print(RESULTS.read_text())


if __name__ == "__main__":
    main()
