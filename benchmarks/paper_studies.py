"""The nine studies of Scientific Reports 15, 15187 (2025), as numbers and curves."""

import math
from dataclasses import dataclass

import numpy as np
from loops import (
    N_INITIAL,
    enumerated_minimum,
    enumerated_snapshots,
    in_parallel,
    kept,
    published_run,
    run,
)
from sklearn.model_selection import train_test_split

from binopt.objectives import GratingDiode, get_benchmark
from binopt.solvers import BeeColonySolver, DPSOSolver, GeneticSolver, IBOSolver
from binopt.space import Space
from binopt.surrogates import CNNRegressor, FactorizationMachineRegressor, MLPRegressor

PROBLEMS = ("filter4-48", "diode")
LOOPS = ("published CNN-IBO", "published FM", "published FM, short")
RIVALS = {"DPSO": DPSOSolver, "genetic": GeneticSolver, "bee colony": BeeColonySolver}
SWARMS = (16, 32, 96)  # each rival gets the best of these population sizes
LEARNING_RATES = (0.25, 0.5, 1.0, 2.0)
VARIANTS = {
    "CNN": lambda space: CNNRegressor(space),
    "smaller CNN": lambda space: CNNRegressor(space, kernel_sizes=(5, 3), n_channels=8),
    "regularised CNN": lambda space: CNNRegressor(space, dropout=0.2, weight_decay=0.5),
    "periodic CNN": lambda space: CNNRegressor(space, periodic=True),
    "dense": lambda space: MLPRegressor(),
    "FM": lambda space: FactorizationMachineRegressor(),
}


@dataclass(frozen=True)
class Sizes:
    """How much to run. The defaults are the paper's."""

    filter_cycles: tuple = ((16, 2000), (20, 2000), (24, 2000), (32, 3000), (40, 3000))
    inspected: tuple = (24, 2000)  # the run whose last network studies 3 and 7 look into
    n_cycles: int = 3000
    n_trials: int = 5
    n_iterations: int = 300
    max_epochs: int = 500


QUICK = Sizes(((10, 3), (12, 3)), (12, 3), n_cycles=3, n_trials=1, n_iterations=5, max_epochs=2)


def trial(name, loop, seed, sizes):
    return run(name, loop, seed, N_INITIAL + sizes.n_cycles)


def prepare(sizes, n_jobs):
    """Do the long computations side by side; the studies then find them on disk."""
    runs = [
        (name, loop, seed, N_INITIAL + sizes.n_cycles)
        for name in PROBLEMS
        for loop in LOOPS
        for seed in range(sizes.n_trials)
    ]
    runs += [(f"filter2-{n}", LOOPS[0], 0, N_INITIAL + c) for n, c in sizes.filter_cycles]
    in_parallel(run, runs, n_jobs)
    networks = [
        (f"filter2-{n_bits}", n_cycles, index)
        for n_bits, n_cycles in sizes.filter_cycles
        for index in enumerated_snapshots(n_bits, n_cycles)
    ]
    in_parallel(enumerated_minimum, networks, n_jobs)
    in_parallel(_minima, sizes.filter_cycles, n_jobs)
    in_parallel(_fit, _fits(sizes), n_jobs)


def solvers(sizes):
    """Study 1: each solver's minimum of the same network, at sampled cycles."""
    return {n_bits: _minima(n_bits, n_cycles) for n_bits, n_cycles in sizes.filter_cycles}


class Counting:
    """A model that counts the rows it is asked about, for a value or for a gradient."""

    def __init__(self, model):
        self.model, self.n_rows = model, 0

    def predict(self, rows):
        self.n_rows += len(rows)
        return self.model.predict(rows)

    def predict_gradient(self, rows):
        self.n_rows += len(rows)
        return self.model.predict_gradient(rows)


@kept
def _minima(n_bits, n_cycles):
    name = f"filter2-{n_bits}"
    snapshots = published_run(name, 0, n_cycles).snapshots

    def value(optimizer, row):
        return optimizer.predict(optimizer.space_.inverse_transform([row]))[0]

    def measure(solver, optimizers):
        """Return the minimum of each network, and the mean number of rows asked about."""
        models = [Counting(optimizer.surrogate_) for optimizer in optimizers]
        rows = [solver.solve(m, n_bits, random_state=i)[0][0] for i, m in enumerate(models)]
        return np.array(list(map(value, optimizers, rows))), np.mean([m.n_rows for m in models])

    ibo, n_rows = measure(IBOSolver(rounding="paper", n_iterations=40), snapshots)
    minima = {"IBO": ibo, "the loop's IBO": measure(IBOSolver(rounding="paper"), snapshots)[0]}
    for label, rival in RIVALS.items():
        shapes = [rival(population_size=p, n_iterations=math.ceil(n_rows / p)) for p in SWARMS]
        best = min(shapes, key=lambda solver: measure(solver, snapshots[::-5])[0].mean())
        minima[label] = measure(best, snapshots)[0]
    minima["enumeration"] = np.full(len(snapshots), np.nan)
    for i in enumerated_snapshots(n_bits, n_cycles):
        minima["enumeration"][i] = value(snapshots[i], enumerated_minimum(name, n_cycles, i))
    cycles = np.array([len(optimizer.yi) - N_INITIAL for optimizer in snapshots])
    return {"cycles": cycles, "minima": minima, "rows_scored": n_rows}


def convergence(sizes):
    """Study 2: the best value so far, for each number of layers."""
    return {n: published_run(f"filter2-{n}", 0, c).best_so_far for n, c in sizes.filter_cycles}


def learning_rates(sizes):
    """Study 3: IBO's path on one network, for each learning rate."""
    n_bits, n_cycles = sizes.inspected
    networks = {f"filter2-{n_bits}": n_cycles} | dict.fromkeys(PROBLEMS, sizes.n_cycles)
    return {name: _paths(name, cycles, sizes.n_iterations) for name, cycles in networks.items()}


@kept
def _paths(name, n_cycles, n_iterations):
    snapshots = published_run(name, 0, n_cycles).snapshots
    optimizer = snapshots[-1]
    model, space = optimizer.surrogate_, optimizer.space_
    in_user_units = optimizer.fit_models().objective.targets.invert
    paths = {}
    for rate in LEARNING_RATES:
        solver = IBOSolver(rounding="paper", learning_rate=rate, n_iterations=n_iterations)
        trace = solver.trace(model, space, random_state=0)
        flipped = (np.diff(trace.rows, axis=0) != 0).any(axis=2)
        steps = np.arange(1, n_iterations + 1)[:, None]
        paths[rate] = {
            "soft": in_user_units(trace.soft_values),
            "rounded": in_user_units(trace.values),
            "last_flip": (flipped * steps).max(axis=0),
        }
    floor = np.nan
    if enumerated_snapshots(space.n_columns, n_cycles):
        row = enumerated_minimum(name, n_cycles, len(snapshots) - 1)
        floor = optimizer.predict(space.inverse_transform([row]))[0]
    return {"paths": paths, "enumerated": floor}


def against_fm(sizes):
    """Study 4: the best value so far in each trial of each loop."""
    seeds = range(sizes.n_trials)
    return {
        name: {
            loop: np.array([trial(name, loop, seed, sizes).best_so_far for seed in seeds])
            for loop in LOOPS
        }
        for name in PROBLEMS
    }


def accuracy(sizes):
    """Studies 5 and 6: each surrogate on the data of each trial, split 80/20."""
    fits = {name: {} for name in PROBLEMS}
    for name, variant, *more in _fits(sizes):
        fits[name].setdefault(variant, []).append(_fit(name, variant, *more))
    return fits


def _fits(sizes):
    return [
        (name, variant, sizes.n_cycles, sizes.max_epochs, seed)
        for name in PROBLEMS
        for variant in VARIANTS
        for seed in range(sizes.n_trials)
        if name == "diode" or variant != "periodic CNN"
    ]


@kept
def _fit(name, variant, n_cycles, max_epochs, seed):
    result = published_run(name, seed, n_cycles).result
    rows = result.space.transform(result.x_iters)
    X, X_held, y, y_held = train_test_split(rows, result.func_vals, test_size=0.2, random_state=0)
    model = VARIANTS[variant](result.space).set_params(random_state=0)
    if "max_epochs" in model.get_params():
        model.set_params(max_epochs=max_epochs)
    model.fit(X, y)
    return {
        "r2": {"train": model.score(X, y), "validation": model.score(X_held, y_held)},
        "parity": {"train": (y, model.predict(X)), "validation": (y_held, model.predict(X_held))},
        "losses": [getattr(model, f"{kind}loss_curve_", []) for kind in ("", "validation_")],
    }


def feature_maps(sizes):
    """Study 7: one member's first and last convolution, for distinct good and random designs."""
    n_bits, n_cycles = sizes.inspected
    inspected = published_run(f"filter2-{n_bits}", 0, n_cycles)
    model, space = inspected.snapshots[-1].surrogate_, inspected.result.space
    groups = {
        "good": inspected.result.near_optimal(atol=np.inf, min_distance=n_bits // 4)[:10],
        "random": space.rvs(10, random_state=0),
    }
    return {
        layer: {
            group: model.feature_maps(space.transform(designs), index)[:, 0]
            for group, designs in groups.items()
        }
        for layer, index in (("first", 0), ("last", -1))
    }


def spectra(sizes):
    """Study 8: the spectra of the best design that each surrogate found."""
    curves = {}
    for name in PROBLEMS:
        problem, curves[name] = get_benchmark(name), {}
        for label, loops in (("CNN-IBO", LOOPS[:1]), ("FM", LOOPS[1:])):
            trials = [trial(name, loop, s, sizes) for loop in loops for s in range(sizes.n_trials)]
            best = min((each.result for each in trials), key=lambda result: result.fun)
            if name == "diode":
                wavelengths = np.linspace(500, 800, 61)
                spectrum = np.array(GratingDiode().transmittance(best.x, wavelengths))
                value = GratingDiode(metal=problem.metal, resolution=6)(best.x)
            else:
                wavelengths, value = problem.wavelengths_nm, best.fun
                spectrum = problem.irradiance * problem.transmittance(best.x)
            bits = "".join(map(str, best.space.transform([best.x])[0].astype(int)))
            curves[name][label] = {"nm": wavelengths, "curve": spectrum, "y": value, "bits": bits}
    return curves


def near_optimal(sizes):
    """Study 9: the designs within 1.1 times each trial's best, and the local minima among them."""
    seeds = range(sizes.n_trials)
    return {name: [_choices(name, seed, sizes.n_cycles) for seed in seeds] for name in PROBLEMS}


@kept
def _choices(name, seed, n_cycles):
    problem = get_benchmark(name)
    space = Space(problem.space)
    rows = space.transform(published_run(name, seed, n_cycles).result.near_optimal(rtol=0.1))
    values = problem.evaluate_rows(rows)
    lowest_neighbours = [problem.evaluate_rows(space.neighbors(row)).min() for row in rows]
    return {"rows": rows, "values": values, "is_local_minimum": values <= lowest_neighbours}


STUDIES = (
    solvers,
    convergence,
    learning_rates,
    against_fm,
    accuracy,
    feature_maps,
    spectra,
    near_optimal,
)
