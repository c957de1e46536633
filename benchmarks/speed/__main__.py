"""How long each feature takes at small and large sizes, in how much memory, beside its peers.

    python benchmarks/speed                        # measure the cells that are missing, and report
    python benchmarks/speed --only store --forget  # measure these anew
    python benchmarks/speed --long                 # the whole runs, which take minutes each

Each cell is added to results/speed.csv as it ends, so a stopped benchmark resumes. It needs Linux.
"""

import argparse
import math
import os
import re
import sys
import traceback
from dataclasses import replace
from pathlib import Path

ROOT = Path(__file__).parents[2]
TABLE = ROOT / "benchmarks/results/speed.csv"

# Before any library is loaded. Commands inherit it.
os.environ |= {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
os.environ["MPLBACKEND"] = "agg"
sys.path[0] = str(ROOT / "benchmarks")  # to share code with the other benchmarks


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--only", default="", metavar="PATTERN", help="a regex on cells' names")
    parser.add_argument("--forget", action="store_true", help="measure the chosen cells anew")
    parser.add_argument("--long", action="store_true", help="the whole runs instead of the grid")
    parser.add_argument("--list", action="store_true", help="name the cells, and measure none")
    parser.add_argument("--cap", type=float, default=math.inf, help="stop cells sooner, in CPU s")
    parser.add_argument("--table", type=Path, default=TABLE, help="another gets no report")
    options = parser.parse_args()

    from speed import report, results
    from speed.cells import cells_of
    from speed.meter import measure

    grid, long = cells_of(report.GRID), cells_of(report.LONG)
    chosen = [name for name in (long if options.long else grid) if re.search(options.only, name)]
    cells = grid | long
    readings = {name: each for name, each in results.load(options.table).items() if name in cells}
    missing = [name for name in chosen if options.forget or name not in readings]
    if options.list:
        print(*missing, sep="\n")
        return
    readings = {name: each for name, each in readings.items() if name not in missing}
    failed = []
    try:
        for name in missing:
            job, size = cells[name]
            try:
                readings[name] = measure(replace(job, cap=min(job.cap, options.cap)), size)
            except Exception:  # one broken cell must not cost the hour that the others take
                traceback.print_exc()
                failed.append(name)
                continue
            results.save(readings, options.table)
            print(f"{name}: {readings[name]}", flush=True)
    finally:  # also after Ctrl-C, so that the page shows what the table holds
        if options.table == TABLE:
            for page in (ROOT / "docs/speed.md", TABLE.with_suffix(".md")):
                report.write_report(results.load(TABLE), page)
    if failed:
        sys.exit("\n".join(["These cells failed:", *failed]))


if __name__ == "__main__":
    main()
