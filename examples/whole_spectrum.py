"""
A goal computed from a spectrum
===============================

The simulator returns the whole spectrum of a coating, and the objective is a function of it. The
study keeps every spectrum, so another goal later costs no new simulation of the designs so far.
"""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np

from binopt import BinaryActiveOptimizer
from binopt.objectives import get_benchmark

wavelengths = np.arange(400, 901, 10)
coating = get_benchmark("filter4-32", wavelengths_nm=wavelengths)


def band_error(outputs, low, high):
    """Return the mean squared difference from a filter that passes only `low` to `high` nm."""
    target = (wavelengths >= low) & (wavelengths <= high)
    return np.mean((outputs["transmittance"] - target) ** 2)


def search(n_calls, label):
    for _ in range(n_calls):
        x = optimizer.ask()
        optimizer.tell(x, coating.outputs(x))
    result = optimizer.get_result()
    print(f"{label}: error {result.fun:.3f} after {len(result.x_iters)} simulations")
    plt.plot(wavelengths, coating.transmittance(result.x), label=label)


short_pass = partial(band_error, low=400, high=650)
optimizer = BinaryActiveOptimizer(coating.space, objective=short_pass, random_state=0)
search(40, "short-pass")

# The new objective scores the 40 stored spectra again, and the search goes on from them.
optimizer.set_params(objective=partial(band_error, low=650, high=900))
search(15, "long-pass")

plt.xlabel("wavelength (nm)")
plt.ylabel("transmittance")
plt.legend()
plt.show()
