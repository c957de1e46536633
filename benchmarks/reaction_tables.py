"""Search a table of measured yields in batches of 5, with and without descriptors.

    python benchmarks/reaction_tables.py FOLDER [--seeds 50] [--descriptors none given noise]

FOLDER holds the direct arylation of Shields et al., Nature 590, 89 (2021), or a table of the same
form: `yields.csv`, with a row for every combination, and for each column `Name_SMILES` a file
`name_dft.csv` of descriptors, keyed by SMILES. "noise" replaces those by three random numbers.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

from binopt import BinaryActiveOptimizer
from binopt.space import Categorical, Integer, Space

BATCH, BUDGET = 5, 50


def block(levels, descriptors, folder, rng):
    """Return the block for a column with these sorted levels. A design holds their indices."""
    if not levels.name.endswith("_SMILES"):
        return Integer(0, len(levels) - 1)
    table = None
    if descriptors == "noise":
        table = rng.normal(size=(len(levels), 3))
    elif descriptors == "given":
        table = pd.read_csv(folder / f"{levels.name.removesuffix('_SMILES').lower()}_dft.csv")
        table.index = table.filter(like="SMILES").iloc[:, 0]
        table = table.loc[levels].select_dtypes("number").reset_index(drop=True)
    return Categorical(range(len(levels)), descriptors=table)


def search(space, yields, seed):
    """Return the best yield after 30 and 50 results, and two shares within two deviations."""
    optimizer = BinaryActiveOptimizer(space, direction="maximize", random_state=seed)
    told, covered = {}, {"next": [], "others": []}

    def check(kind, designs):
        mean, std = optimizer.predict(designs, return_std=True)
        covered[kind].extend(np.abs([yields[tuple(x)] for x in designs] - mean) < 2 * std)

    while len(told) < BUDGET:
        designs = optimizer.ask(BATCH)
        if len(told) >= 20:
            check("next", designs)
        if len(told) == 30:
            check("others", [x for x in space.rvs(200, seed) if tuple(x) not in told])
        told |= {tuple(x): yields[tuple(x)] for x in designs}
        optimizer.tell(designs, [told[tuple(x)] for x in designs])
    best = np.maximum.accumulate(list(told.values()))
    return {"best at 30": best[29], "best at 50": best[49]} | {
        f"coverage of {kind}": np.mean(hits) for kind, hits in covered.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--descriptors", nargs="+", default=["none", "given", "noise"])
    options = parser.parse_args()
    table = pd.read_csv(options.folder / "yields.csv").drop(columns="entry")
    columns = {name: pd.factorize(table[name], sort=True) for name in table.columns.drop("yield")}
    designs = zip(*(codes.tolist() for codes, _ in columns.values()), strict=True)
    yields = dict(zip(designs, table["yield"], strict=True))
    factors = [levels.rename(name) for name, (_, levels) in columns.items()]
    for descriptors in options.descriptors:
        runs = []
        for seed in range(options.seeds):
            if descriptors == "noise" or not runs:
                rng = np.random.default_rng(seed)
                space = Space([block(each, descriptors, options.folder, rng) for each in factors])
            runs.append(search(space, yields, seed))
        summary = pd.DataFrame(runs).agg(["mean", "sem"]).round(3).to_dict()
        print(json.dumps({"descriptors": descriptors, "seeds": len(runs)} | summary), flush=True)


if __name__ == "__main__":
    main()
