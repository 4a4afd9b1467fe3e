"""The public studies that the benchmarks on real data read. docs/real-data.md credits them."""

import argparse
import logging
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

import netewas as ne

FIRST_SEED = 7000  # no default was chosen on these


@dataclass(frozen=True)
class Matrix:
    """Features × samples on the modelled scale, with the tables that belong to it."""

    values: pd.DataFrame
    samples: pd.DataFrame
    annotation: pd.DataFrame

    def take(self, samples: np.ndarray) -> Self:
        return replace(
            self, values=self.values.iloc[:, samples], samples=self.samples.iloc[samples]
        )

    def with_values(self, values: np.ndarray) -> Self:
        return replace(self, values=pd.DataFrame(values, self.values.index, self.values.columns))

    def study(self, **options: Any) -> ne.Study:
        return ne.Study(self.values, self.samples, annotation=self.annotation, **options)

    def labelled(self, status: np.ndarray) -> ne.Study:
        return replace(self, samples=self.samples.assign(label=status)).study(
            status="label", case=True
        )


@cache
def read(folder: Path, assay: str = "methylation") -> Matrix:
    """Autosomal features without gaps. Beta values become M values; a gene is its own feature."""
    samples = pd.read_table(folder / "samples.tsv", index_col=0)
    values = pd.read_table(folder / f"{assay}.tsv.gz", index_col=0)[samples.index]
    values = values.loc[:, values.isna().mean() < 0.05].dropna()
    samples = samples.loc[values.columns]
    if values.min(axis=None) >= 0 and values.max(axis=None) <= 1:
        values = np.log2(values.clip(0.001, 0.999) / (1 - values.clip(0.001, 0.999)))
    annotation = pd.DataFrame({"cpg": values.index, "gene": values.index})
    if assay == "methylation" and (folder / "annotation.tsv.gz").exists():
        annotation = pd.read_table(folder / "annotation.tsv.gz")
    matrix = Matrix(
        values.astype(np.float32), samples.assign(any=np.arange(len(samples))), annotation
    )
    return replace(matrix, values=matrix.values.loc[matrix.study(trait="any").methylation.ids])


def one_array_each(brain: Matrix) -> Matrix:
    """The cortex study gives no donors, but a donor's arrays have the very same age."""
    return brain.take(np.flatnonzero(~brain.samples["age"].duplicated()))


def known_hits(data: Path, trait: str, largest_p: float = 1) -> pd.Index:
    hits = pd.read_table(data / "known_ewas_hits" / "hits.tsv.gz")
    return pd.Index(hits["cpg"][(hits["trait"] == trait) & (hits["p"] < largest_p)])


def arguments(description: str | None, n_draws: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder with one folder for each study")
    parser.add_argument("--draws", type=int, default=n_draws)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--cache", type=Path, help="a folder in which to keep R's answers")
    parser.add_argument("--only", nargs="*", help="the tables to print; by default all")
    parser.add_argument("--methods", nargs="*", help="the methods to run; by default all")
    logging.disable(logging.WARNING)
    options = parser.parse_args()
    options.seeds = range(options.first_seed, options.first_seed + options.draws)
    return options


def print_table(title: str, rows: dict[str, dict[str, Any]]) -> None:
    table = pd.DataFrame(rows, dtype=object).T.map(lambda cell: "" if pd.isna(cell) else cell)
    print(f"\n| {title} | {' | '.join(table)} |\n|{' --- |' * (table.shape[1] + 1)}")
    for name, row in table.iterrows():
        print(f"| {name} | {' | '.join(map(str, row))} |", flush=True)
