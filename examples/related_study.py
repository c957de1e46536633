"""
Building on an earlier study
============================

A filter has been designed for one band, and now the band moves by 30 nm. The new study starts from
the old one's results, and learns how far they still hold.
"""

import matplotlib.pyplot as plt

from binopt import BinaryActiveOptimizer, minimize
from binopt.objectives import get_benchmark
from binopt.plots import plot_convergence

old, new = get_benchmark("filter2-24", band_nm=(430, 780)), get_benchmark("filter2-24")
earlier = minimize(old, old.space, n_calls=40, random_state=0)

optimizer = BinaryActiveOptimizer(new.space, related=[earlier], random_state=0)
for _ in range(12):
    x = optimizer.ask()
    optimizer.tell(x, new(x))

print(optimizer.agreement())
plot_convergence(optimizer.get_result())
plt.show()
