"""How good and how cheap the CNN-IBO loop is.

    python benchmarks/cnn_ibo.py [--jobs 2]

Writes benchmarks/results/cnn_ibo.json. Finished runs are kept in benchmarks/cache.
"""

import argparse
import time

import numpy as np
from loops import HERE, METHODS, N_INITIAL, in_parallel, kept, run, save
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split

from binopt import BinaryActiveOptimizer, minimize
from binopt.callbacks import StopAtValue
from binopt.objectives import GratingDiode, get_benchmark
from binopt.space import Space
from binopt.surrogates import CNNRegressor, FactorizationMachineRegressor

PAPERS_VALUE = 0.43014
SEEDS = range(10, 15)  # no default was chosen on these


@kept
def cycles_to_the_optimum(seed):
    """Run the published loop on filter2-16; None if 2,000 cycles are not enough."""
    problem = get_benchmark("filter2-16")
    optimum = problem.evaluate_rows(Space(problem.space).enumerate(0, 2**16)).min() + 1e-9
    result = minimize(
        problem,
        problem.space,
        n_calls=N_INITIAL + 2000,
        callback=StopAtValue(optimum),
        random_state=seed,
        **METHODS["published CNN-IBO"],
    )
    return result.nfev - N_INITIAL if result.fun <= optimum else None


def filter_design(method, seed):
    best = run("filter4-48", method, seed, 3000).best_so_far
    reached = np.flatnonzero(best <= PAPERS_VALUE)
    return {
        "best_after": {count: best[count - 1] for count in (1000, 1500, 3000)},
        "evaluations_to_the_papers_value": reached[0] + 1 if len(reached) else None,
    }


@kept
def cycle_cost(n_observations, n_timed=3):
    """Replay the first designs of the filter runs, warm and cold, with a fifth of them held out.

    The warm network is fitted after each design, as in the loop. A cycle is a tell and an ask.
    """
    source = [run("filter4-48", "CNN-IBO", seed, 3000).result for seed in SEEDS[:2]]
    X, y = source[0].x_iters + source[1].x_iters, np.append(*(r.func_vals for r in source))
    order = np.random.default_rng(0).permutation(n_observations * 5 // 4)
    told, held = np.sort(order[:n_observations]), order[n_observations:]

    results = {}
    for warm_start in (True, False):
        surrogate = CNNRegressor(warm_start=warm_start)
        optimizer = BinaryActiveOptimizer(source[0].space, surrogate=surrogate, random_state=0)
        seconds, scores = [], []
        for count, index in enumerate(told, 1):
            start = time.process_time()
            optimizer.tell(X[index], y[index])
            if count > n_observations - (10 * n_timed if warm_start else n_timed):
                optimizer.cancel(optimizer.ask())
                seconds.append(time.process_time() - start)
                scores.append(r2_score(y[held], optimizer.predict([X[i] for i in held])))
            elif warm_start and count >= N_INITIAL:
                optimizer.fit_models(keep=True)  # an ask, less its search
        results["warm" if warm_start else "cold"] = {
            "seconds": np.mean(seconds),
            "r2": np.mean(scores),
        }
    return results | {"speed_up": results["cold"]["seconds"] / results["warm"]["seconds"]}


@kept
def diode_accuracy(seed):
    """Return the best value of a default run, and validation R² on its data, split 80/20."""
    result = run("diode", "CNN-IBO", seed, 3000).result
    rows = result.space.transform(result.x_iters)
    X, X_held, y, y_held = train_test_split(rows, result.func_vals, test_size=0.2, random_state=0)
    models = {"CNN": CNNRegressor(result.space), "FM": FactorizationMachineRegressor()}
    converged = GratingDiode(metal=get_benchmark("diode").metal, resolution=10)(result.x)
    return {"best": converged, "bits": "".join(map(str, result.x.ravel()))} | {
        label: model.set_params(random_state=0).fit(X, y).score(X_held, y_held)
        for label, model in models.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", type=int, default=2)
    n_jobs = parser.parse_args().jobs

    results = {
        "filter2-16 cycles to the optimum": in_parallel(
            cycles_to_the_optimum, [(seed,) for seed in range(10)], n_jobs
        )
    }
    for method in ("CNN-IBO", "FM"):
        results[method] = in_parallel(filter_design, [(method, seed) for seed in SEEDS], n_jobs)
    results["cycle at 300"], results["cycle at 3000"] = in_parallel(
        cycle_cost, [(300,), (3000,)], n_jobs
    )
    results["diode"] = diode_accuracy(SEEDS[0])
    save(results, HERE / "results" / "cnn_ibo.json")
    print(results)


if __name__ == "__main__":
    main()
