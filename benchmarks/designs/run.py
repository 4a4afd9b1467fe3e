"""The mixed model beside lmerTest, the robust test beside MASS and sandwich, few samples beside
limma, and the tests by cell type in simulated mixtures.

python benchmarks/designs/run.py [DATA] [--only PART ...] [--quick]

Without DATA, simulated studies of the same shapes stand in for the public ones. Times are CPU
seconds for one CpG on one thread: of `ewas` as a whole, and of the peer's loop. It fails on a wrong
answer, and never on a time.
"""

import argparse
import logging
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import netewas as ne

sys.path += [str(Path(__file__).parents[1] / name) for name in ("calibration", "real")]
from cells_designs import few_samples, mixtures
from limma import run_limma
from trials import Outcome, as_study, backgrounds, outcome

FIRST_SEED = 7000  # no default was chosen on these
CELL_TYPES = ["CD4T", "CD8T", "Mono", "B", "NK", "Eos"]
#: What was compared, the figures, and whether they are right.
Rows = Iterator[tuple[str, str, bool]]


def read(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    beta = pd.read_table(folder / "methylation.tsv.gz", index_col=0).clip(0.001, 0.999)
    return beta, pd.read_table(folder / "samples.tsv", index_col=0).loc[beta.columns]


def simulate(samples: pd.DataFrame, n_cpgs: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every column of the sample table has an effect on every CpG."""
    rng, samples = np.random.default_rng(FIRST_SEED), samples.rename("S{:03}".format)
    columns = stats.zscore(pd.get_dummies(samples).to_numpy(float))
    m = 0.3 * rng.standard_t(8, (n_cpgs, len(samples))) + rng.uniform(-3, 3, (n_cpgs, 1))
    m += rng.normal(0, 0.05, (n_cpgs, columns.shape[1])) @ columns.T
    cpgs = [f"cg{number:08}" for number in range(n_cpgs)]
    return pd.DataFrame(1 / (1 + 2**-m), cpgs, samples.index), samples


def peer(
    name: str, formula: str, values: pd.DataFrame, samples: pd.DataFrame
) -> tuple[pd.DataFrame, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, script = Path(scratch), Path(__file__).with_name("peers.R")
        values.to_csv(folder / "values.tsv", sep="\t")
        samples.to_csv(folder / "samples.tsv", sep="\t")
        subprocess.run(["Rscript", script, name, formula, folder], check=True)
        seconds = float((folder / "seconds.txt").read_text())
        return pd.read_table(folder / "t.tsv"), seconds / len(values)


def own(study: ne.Study, **options: str) -> tuple[pd.Series, float]:
    """The t of each CpG, and the time for one. The first run loads code."""
    for _ in range(2):
        start = time.process_time()
        sites = ne.ewas(study, n_factors=0, n_jobs=1, **options).sites.set_index("cpg")
    return sites["effect"] / sites["se"], (time.process_time() - start) / len(sites)


def speed(ours: float, theirs: float) -> str:
    return f"{1e3 * ours:.3f} ms against {1e3 * theirs:.1f} ms, {theirs / ours:.0f} times as fast"


def mixed(data: Path | None, quick: bool) -> Rows:
    if data:
        beta, samples = read(data / "skin_sun_2x2_450k")
    else:
        place = np.arange(78)
        sheet = {"tissue": place % 2, "sun": place // 2 % 2, "sex": place // 4 % 2}
        sheet = {name: np.where(column, "b", "a") for name, column in sheet.items()}
        sheet |= {"age": 20 + place // 4 * 3.1, "donor": [f"D{n}" for n in place // 4]}
        beta, samples = simulate(pd.DataFrame(sheet), 1496)
    dataset, some = ne.Dataset(beta, samples), beta[:: 40 if quick else 1]
    models = {"tissue + sun + age + sex": {"tissue": 1, "sun": 2, "age": 3, "sex": 4}}
    models["tissue * sun + age + sex"] = {"tissue:sun": 5}
    for formula, terms in models.items():
        theirs, slow = peer(
            "mixed", f"y ~ {formula} + (1|donor)", np.log2(some / (1 - some)), samples
        )
        for term, column in terms.items():
            study = dataset.study(formula=formula, term=term, pairs="donor")
            t, fast = own(study)
            line = stats.linregress(theirs.iloc[:, column], t[theirs.index])
            yield (
                f"{term}, {'paired' if study.design.is_paired else 'mixed'}, against lmerTest",
                f"r {line.rvalue:.3f}, slope {line.slope:.2f}; {speed(fast, slow)}",
                line.rvalue > 0.95 and abs(line.slope - 1) < 0.15,
            )


def robust(data: Path | None, quick: bool) -> Rows:
    if data:
        beta, samples = read(data / "ra_blood_658")
    else:
        columns = np.random.default_rng(FIRST_SEED).normal(size=(658, 8))
        sheet = pd.DataFrame(columns, columns=["age", "sex", *CELL_TYPES])
        sheet = sheet.assign(ra=np.arange(658) % 2, sex=1 * (sheet["sex"] > 0))
        beta, samples = simulate(sheet, 500)
    dataset, some = ne.Dataset(beta, samples), beta[:: 10 if quick else 1]
    for covariates in (["age", "sex"], ["age", "sex", *CELL_TYPES]):
        theirs, slow = peer("robust", f"y ~ ra + {' + '.join(covariates)}", some, samples)
        t, fast = own(dataset.study(status="ra", case=1, covariates=covariates), test="robust")
        gaps = (t[theirs.index] - theirs["ra"]).abs()
        yield (
            f"robust, {len(covariates)} covariates, against rlm with HC0",
            f"t differs by {gaps.median():.4f}, at most {gaps.max():.3f}; {speed(fast, slow)}",
            gaps.median() < 0.05,
        )


def generators(number: int) -> list[np.random.Generator]:
    return [np.random.default_rng(FIRST_SEED + draw) for draw in range(number)]


def scores(outcomes: list[Outcome]) -> pd.Series:
    return pd.DataFrame(own.scores() for own in outcomes).mean()


def cell_types(data: Path | None, quick: bool) -> Rows:
    found = scores(list(map(partial(mixtures, 400, ""), generators(3 if quick else 20))))
    yield (
        "400 mixtures, 0.15 in a quarter of the cells",
        f"{found['power']:.2f} found in the right type; false share {found['false share']:.2f}",
        found["power"] >= 0.85 and found["false share"] <= 0.15,
    )


def three_against_three(data: Path | None, quick: bool) -> Rows:
    for name, background in list(backgrounds(data, 6000).items())[: 1 if quick else None]:
        drawn = [few_samples(background, 3, 3, rng) for rng in generators(3 if quick else 20)]
        studies = [as_study(values, {"y": y}, status="y", case=1) for values, y, _ in drawn]
        tables = [ne.ewas(study, n_jobs=1).sites for study in studies]
        ours = scores([outcome(table, draw[2]) for table, draw in zip(tables, drawn, strict=True)])
        answers = run_limma([draw[:2] for draw in drawn], sva=False)
        theirs = scores(
            [
                Outcome(p, stats.false_discovery_control(p), draw[2])
                for (_, p), draw in zip(answers, drawn, strict=True)
            ]
        )
        yield (
            f"3 against 3, {name}, against limma",
            "; ".join(
                f"{c} {ours[c]:.3f} against {theirs[c]:.3f}" for c in ("power", "false share")
            ),
            ours["power"] >= theirs["power"] - 0.01 and ours["false share"] <= 0.15,
        )


def main() -> None:
    parts = {part.__name__: part for part in (mixed, robust, cell_types, three_against_three)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="a folder of the public studies")
    parser.add_argument("--only", nargs="*", choices=list(parts), default=list(parts))
    parser.add_argument("--quick", action="store_true", help="fewer CpGs for R, and 3 draws")
    options, wrong = parser.parse_args(), []
    logging.disable(logging.WARNING)
    print("| Comparison | Result |\n| --- | --- |")
    for part in options.only:
        for name, text, is_right in parts[part](options.data, options.quick):
            print(f"| {name} | {text} |", flush=True)
            wrong += [name] * (not is_right)
    sys.exit(f"Wrong: {'; '.join(wrong)}" if wrong else 0)


if __name__ == "__main__":
    main()
