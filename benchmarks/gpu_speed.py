"""How long the networks, IBO and enumeration take on a CUDA device and on the CPU beside it.

    python benchmarks/gpu_speed.py [--output FILE]

Writes benchmarks/results/gpu_speed.json. Times are wall seconds, once torch has started up.
"""

import argparse
import json
import math
import time
from pathlib import Path

import joblib
import numpy as np
import torch
from sklearn.base import clone
from torch import nn

from binopt import BinaryActiveOptimizer
from binopt.solvers import ExhaustiveSolver, IBOSolver
from binopt.space import Binary
from binopt.surrogates import CNNRegressor, MLPRegressor, TorchRegressor

RESULTS = Path(__file__).parent / "results" / "gpu_speed.json"
N_EPOCHS = 10  # fewer than the patience, so that both devices take the same steps
MAX_REPEATS, ENOUGH_SECONDS = 7, 2.0
LOOPS = [  # the network, the shape of a design, the number of observations
    *[("cnn", shape, 500) for shape in [(16,), (48,), (200,), (1000,), (20, 20), (8, 8, 8)]],
    ("cnn", (48,), 50),
    ("cnn", (48,), 5000),
    ("cnn", (1000,), 5000),
    *[(network, (n_bits,), 500) for network in ("mlp", "own") for n_bits in (48, 1000)],
]
ENUMERATIONS = [("cnn", 16), ("cnn", 20), ("cnn", 24), ("mlp", 24)]


def own_module(n_columns):
    return nn.Sequential(nn.Linear(n_columns, 64), nn.Tanh(), nn.Linear(64, 1))


def make_model(network, shape, device):
    models = {
        "cnn": CNNRegressor(Binary(shape)),
        "mlp": MLPRegressor(),
        "own": TorchRegressor(own_module),
    }
    return models[network].set_params(max_epochs=N_EPOCHS, device=device, random_state=0)


def chain_energy(rows):
    couplings = np.random.default_rng(1).normal(size=rows.shape[-1] - 1)
    return np.abs(np.diff(rows)) @ couplings


def observations(shape, n):
    rows = np.random.default_rng(0).integers(2, size=(n, math.prod(shape)))
    return rows, chain_energy(rows)


def seconds(action):
    """Return the median time. Each action ends by reading a result, which waits for the GPU."""
    times = []
    while len(times) < MAX_REPEATS and sum(times) < ENOUGH_SECONDS:
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return float(f"{np.median(times):.3g}")


def time_loop(network, shape, n_observations, device):
    model, (rows, values) = make_model(network, shape, device), observations(shape, n_observations)
    optimizer = BinaryActiveOptimizer(
        Binary(shape), surrogate=clone(model).set_params(max_epochs=2), random_state=0
    )
    optimizer.fit(rows.reshape(-1, *shape), values)

    def cycle():
        design = optimizer.ask()
        optimizer.tell(design, chain_energy(design.ravel()))

    cycle()  # the first trains in full, and has torch prepare its kernels
    return {
        "fit": seconds(lambda: model.fit(rows, values)),
        "ask": seconds(cycle),
        "ibo": seconds(lambda: IBOSolver().solve(model, Binary(shape), random_state=0)),
    }


def time_enumeration(network, n_bits, device):
    model = make_model(network, (n_bits,), device).fit(*observations((n_bits,), 500))
    return {"enumeration": seconds(lambda: ExhaustiveSolver().solve(model, n_bits))}


def compare(measure, arguments):
    torch.cuda.reset_peak_memory_stats()
    times = {device: measure(*arguments, device) for device in ("cpu", "cuda")}
    result = {"case": arguments, **times, "gpu_megabytes": torch.cuda.max_memory_allocated() >> 20}
    print(result, flush=True)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--output", type=Path, default=RESULTS)
    options = parser.parse_args()
    results = {
        "gpu": torch.cuda.get_device_name(),
        "cpu_cores": joblib.cpu_count(),
        "torch": torch.__version__,
        "loops": [compare(time_loop, case) for case in LOOPS],
        "enumerations": [compare(time_enumeration, case) for case in ENUMERATIONS],
    }
    options.output.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
