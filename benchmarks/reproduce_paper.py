"""Run the paper's nine studies, and draw their figures.

    python benchmarks/reproduce_paper.py [--jobs 2] [--quick FOLDER]

Writes docs/figures/*.png and benchmarks/results/paper.json. Each finished part is kept in
benchmarks/cache, so the same command resumes; delete that folder to measure changed code.
"""

import argparse
import os
from pathlib import Path

import matplotlib.pyplot as plt
import paper_figures
from loops import HERE, save
from paper_studies import QUICK, STUDIES, Sizes, prepare


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", type=int, default=2, help="processes, of one thread each")
    parser.add_argument("--quick", type=Path, metavar="FOLDER", help="toy sizes, all into FOLDER")
    options = parser.parse_args()
    sizes, figures, results = Sizes(), HERE.parent / "docs" / "figures", HERE / "results"
    if options.quick:
        sizes, figures, results = QUICK, options.quick, options.quick
        os.environ["BINOPT_BENCHMARK_CACHE"] = str(options.quick / "cache")

    prepare(sizes, options.jobs)
    figures.mkdir(parents=True, exist_ok=True)
    numbers = {}
    for study in STUDIES:
        print(study.__doc__, flush=True)
        numbers[study.__name__] = getattr(paper_figures, study.__name__)(study(sizes))
        plt.savefig(figures / f"{study.__name__}.png", dpi=90)
        plt.close()
    save(numbers, results / "paper.json")


if __name__ == "__main__":
    main()
