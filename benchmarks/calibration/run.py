"""The false share of the calls, the power and λ, for each design on each kind of matrix.

python benchmarks/calibration/run.py [DATA] [--only TEXT ...] [--quick]

It fails if a cell's false share is clearly above what `MOST_FALSE` allows.
"""

import argparse
import importlib
import logging
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from trials import backgrounds

FIRST_SEED = 9000  # no default was chosen on these
MOST_FALSE = 0.13
# With a hundred cells, a sound one exceeds its mean by this many standard errors now and then.
STANDARD_ERRORS = 3
# The false share of one run of about 60 calls varies by at least this, which few draws can hide.
LEAST_SPREAD = 0.04


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="a folder of the public studies")
    parser.add_argument("--only", nargs="*", default=[], help="words that a cell's name must have")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--quick", action="store_true", help="3 draws of 3,000 CpGs")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    n_draws, n_cpgs = (3, 3000) if options.quick else (options.draws, 6000)
    matrices, rows = backgrounds(options.data, n_cpgs), {}

    print("| Cell | False share | Power | λ |\n| --- | --- | --- | --- |")
    for module in sorted(Path(__file__).parent.glob("cells_*.py")):
        for name, trial in importlib.import_module(module.stem).cells(matrices):
            if all(word in name for word in options.only):
                seeds = range(options.first_seed, options.first_seed + n_draws)
                runs = pd.DataFrame(trial(np.random.default_rng(seed)).scores() for seed in seeds)
                error = max(LEAST_SPREAD, runs["false share"].std()) / np.sqrt(n_draws)
                rows[name] = {**runs.mean(), "error": error}
                print(f"| {name} |", *(f"{mean:.2f} |" for mean in runs.mean()), flush=True)

    table = pd.DataFrame(rows).T
    false = table["false share"]
    print(f"\nOver {len(table)} cells the false share is {false.mean():.3f}", end=" ")
    print(f"and the power {table['power'].mean():.3f}. The worst are:")
    for name, share in false.nlargest(3).items():
        print(f"- {name}: {share:.2f} ± {table['error'][name]:.2f}")
    failed = table.index[false - STANDARD_ERRORS * table["error"] > MOST_FALSE]
    sys.exit(f"Too many false calls in: {'; '.join(failed)}" if len(failed) else 0)


if __name__ == "__main__":
    main()
