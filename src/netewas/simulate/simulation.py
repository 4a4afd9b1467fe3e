"""A simulated study together with its truth."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import pandas as pd

from netewas.io.output_folder import as_folder, writing
from netewas.study.study import Study


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Simulation:
    """The raw tables of a simulated study, and what was planted in them.

    Attributes
    ----------
    methylation : DataFrame
        CpGs by samples.
    samples : DataFrame
        Indexed by ``sample``, with ``status`` (1 for a case, 0 for a control) and any covariates.
    truth : DataFrame
        The features that the simulation is scored on, in a column ``gene`` or ``cpg``, or both
        where each row is a path.
    true_genes, true_sites : tuple of str
        Sorted IDs of the planted genes and CpGs.
    true_paths : tuple of (str, str)
        The planted (CpG, gene) paths, where the simulation has single paths.
    annotation : DataFrame or None
        ``cpg`` and ``gene``, one row a pair.
    expression : DataFrame or None
        Genes by samples.
    network : DataFrame or None
        ``gene1`` and ``gene2``, one row an edge.
    pathways : mapping or None
        The genes of each pathway.
    covariates : tuple of str
        Columns of ``samples`` that ``study`` adjusts for.
    """

    methylation: pd.DataFrame
    samples: pd.DataFrame
    truth: pd.DataFrame
    true_genes: tuple[str, ...]
    true_sites: tuple[str, ...]
    true_paths: tuple[tuple[str, str], ...] = ()
    annotation: pd.DataFrame | None = None
    expression: pd.DataFrame | None = None
    network: pd.DataFrame | None = None
    pathways: Mapping[str, tuple[str, ...]] | None = None
    covariates: tuple[str, ...] = ()

    def __repr__(self) -> str:
        n_sites, n_samples = self.methylation.shape
        return (
            f"Simulation({n_samples:,} samples, {n_sites:,} CpGs; "
            f"planted: {len(self.true_genes):,} genes, {len(self.true_sites):,} CpGs)"
        )

    @cached_property
    def study(self) -> Study:
        """The tables as a `Study`, built on first use."""
        return Study(
            self.methylation,
            self.samples,
            status="status",
            case=1,
            annotation=self.annotation,
            expression=self.expression,
            covariates=self.covariates,
        )

    def save(self, directory: str | PathLike[str], force: bool = False) -> list[Path]:
        """Write the tables in the form that ``netewas genes`` and ``netewas paths`` read.

        Parameters
        ----------
        directory : path
            Created if it is missing.
        force : bool
            Replace a simulation that is already there, including the files that this one lacks.

        Returns
        -------
        list of Path
            The files written.
        """
        tables = {
            "methylation.tsv.gz": self.methylation,
            "expression.tsv.gz": self.expression,
            "annotation.tsv.gz": self.annotation,
            "network.tsv.gz": self.network,
            "samples.tsv": self.samples,
            "truth.tsv": self.truth,
        }
        with writing(directory, ["pathways.gmt", *tables], force) as staging:
            for name, table in tables.items():
                if table is not None:
                    _write_table(table, staging / name)
            if self.pathways is not None:
                rows = ([name, "simulated", *genes] for name, genes in self.pathways.items())
                text = "".join("\t".join(row) + "\n" for row in rows)
                (staging / "pathways.gmt").write_text(text, encoding="utf-8")
            return sorted(as_folder(directory) / file.name for file in staging.iterdir())


def _write_table(table: pd.DataFrame, path: Path) -> None:
    # Without a time stamp, one seed gives the same bytes every time.
    gzip = {"method": "gzip", "compresslevel": 1, "mtime": 0}
    table.to_csv(
        path,
        sep="\t",
        index=table.index.name is not None,
        compression=gzip if path.suffix == ".gz" else None,
    )
