"""The tables of each kind of result. Figures and reports are made from these."""

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import networkx as nx
import pandas as pd

from netewas.arguments import check_integer
from netewas.arrays import Doubles
from netewas.audit import Audit
from netewas.io.cells import as_numpy, labels
from netewas.io.positions import standard_chromosomes
from netewas.results.run import RunRecord
from netewas.study.study import Study


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tables:
    """Ranked tables, and the record of the run that made them."""

    kind: ClassVar[str]

    record: RunRecord
    #: The analysed study, which some figures need. It is not saved, so a loaded result has None.
    study: Study | None = field(default=None, compare=False)
    #: Samples × the hidden factors that were estimated for the tests against the trait. Not saved.
    factor_scores: Doubles | None = field(default=None, compare=False)

    @classmethod
    def table_names(cls) -> list[str]:
        """The tables that this kind of result can have, the main one first."""
        return [item.name for item in fields(cls) if item.compare and item.name != "record"]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table that the result has, by attribute name."""
        tables = {name: getattr(self, name) for name in self.table_names()}
        return {name: table for name, table in tables.items() if table is not None}

    @property
    def run(self) -> dict[str, Any]:
        """The record as plain JSON values."""
        return self.record.to_mapping()

    @property
    def audit(self) -> Audit:
        """What was read, matched and dropped, with the run's notes and warnings."""
        return self.record.audit

    def called(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows of one of the tables that are significant at the run's false discovery rate."""
        return (
            table[table["q_value"] <= self.record.settings.fdr] if "q_value" in table else table[:0]
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tables):
            return NotImplemented
        ours, theirs = self.tables, other.tables
        return (
            (self.kind, self.record, ours.keys()) == (other.kind, other.record, theirs.keys())
        ) and all(table.equals(theirs[name]) for name, table in ours.items())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GeneTables(Tables):
    kind: ClassVar[str] = "genes"

    genes: pd.DataFrame
    sites: pd.DataFrame
    dmrs: pd.DataFrame | None = None
    pathways: pd.DataFrame | None = None
    edges: pd.DataFrame | None = None
    stability: pd.DataFrame | None = None

    def sites_in(self, region: Any, flank: int = 0) -> pd.DataFrame:
        """The CpGs of a row of ``dmrs`` and within ``flank`` bases of it, each once, in order."""
        near = self.sites["pos"].between(region["start"] - flank, region["end"] + flank)
        sites = self.sites[near.fillna(False)]
        return sites[sites["chr"] == region["chr"]].drop_duplicates("cpg").sort_values("pos")

    def subnetwork(self, top: int = 50) -> nx.Graph:
        """The first ``top`` genes, at most 1,000, with their columns and the edges among them."""
        genes = self.genes.head(check_integer("top", top, 1, 1000))
        graph = nx.Graph()
        graph.add_nodes_from((row.pop("gene"), row) for row in _records(genes))
        if self.edges is not None:
            inside = self.edges[["gene1", "gene2"]].isin(set(graph)).all(axis=1)
            graph.add_weighted_edges_from(self.edges[inside].itertuples(index=False))
        return graph


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PathTables(Tables):
    kind: ClassVar[str] = "paths"

    paths: pd.DataFrame
    sites: pd.DataFrame
    genes: pd.DataFrame

    def best_paths(self, top: int) -> pd.DataFrame:
        """The first ``top`` paths. With "adaptive", those that pass come before the rest."""
        settings, paths = self.record.settings, self.paths
        if settings.adaptive:
            paths = paths.sort_values("q_value", key=lambda q: q > settings.fdr, kind="stable")
        return paths.head(top)

    def to_networkx(self, top: int | None = None) -> nx.DiGraph:
        """The best ``top`` paths, or all, as a graph of CpGs, genes and one status node.

        Nodes have a ``kind``: "cpg", "gene" or "status". Edges have their ``score``.
        """
        paths = self.paths if top is None else self.best_paths(check_integer("top", top, 0))
        status = "status"
        while status in {*paths["cpg"], *paths["gene"]}:
            status += "_"
        graph = nx.DiGraph()
        graph.add_node(status, kind="status")
        for path in _records(paths):
            cpg, gene = path.pop("cpg"), path.pop("gene")
            graph.add_node(cpg, kind="cpg")
            graph.add_node(gene, kind="gene")
            graph.add_edge(
                gene, status, score=path["gene_status_score"], delta=path.get("gene_delta", 0.0)
            )
            graph.add_edge(cpg, gene, **path | {"score": path["cpg_gene_score"]})
        return graph


def has_values(table: pd.DataFrame, column: str) -> bool:
    return column in table and bool(table[column].notna().any())


def chromosome_names(written: pd.Series) -> pd.Series:
    """As genome browsers spell them; empty where there is none."""
    return pd.Series(as_numpy(standard_chromosomes(labels(written))), written.index, object)


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows as plain values, without the missing ones, which GraphML cannot hold."""
    rows = table.to_dict("records")
    return [{name: value for name, value in row.items() if pd.notna(value)} for row in rows]
