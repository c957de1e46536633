"""
From fabrication rules to a GDS file
====================================

Design a phase mask of 16 × 16 pixels that feeds six diffraction orders equally. The fab draws
nothing narrower than two pixels, and the etched part must be one piece. Every design that is
simulated keeps these rules, so the winner can go to the fab as it is.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

from binopt import minimize
from binopt.constraints import Connected, MinDiagonal, MinFeature, Mirror
from binopt.fabrication import write_gds
from binopt.objectives import get_benchmark
from binopt.plots import plot_design
from binopt.space import Binary

simulate = get_benchmark("six-ports")  # or your own function of a 16 × 16 array
rules = [
    Mirror(1),  # left and right are equal, which halves the pixels to search
    MinFeature(2),  # widths and gaps along the axes
    MinDiagonal(2),  # and from corner to corner
    Connected(1),
]
result = minimize(simulate, Binary((16, 16)), constraints=rules, n_calls=60, random_state=0)
print(f"each of the six orders gets at least {-result.fun / 6:.1%} of the light")
plot_design(result)
plt.show()

# %%
# With pixels of 500 nm, the file passes width and space checks at 1 µm. Writing it needs the
# package ``gdstk``.

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "mask.gds")
    write_gds(result.x, path, pitch_nm=500, layer=1)
    print(f"{path.name}: {path.stat().st_size} bytes")
