"""NAMDD as published: all genes, pooled samples, no hidden factors, cross-validated penalties."""

from dataclasses import dataclass, replace

import numpy as np

from netewas.arrays import Doubles, Indices
from netewas.paths.cross_validation import tune
from netewas.paths.gene_edges import GeneModel, own_evidence
from netewas.paths.search import GeneScores, Search
from netewas.paths.site_edges import SiteModel
from netewas.paths.steps import PathInputs, Paths, complete_search


def search_paths(inputs: PathInputs) -> Paths:
    options, assays, evidence = inputs.options, inputs.assays, own_evidence(inputs.genes)
    x, y = assays.methylation.values, assays.expression.values
    search = PublishedSearch(
        GeneModel(y, inputs.genes.adjustment.unadjusted, inputs.graph, options.l1_share),
        SiteModel(x, y, assays.pooled, options.screen, options.u, options.v),
        inputs.halves,
        options,
    )
    tuned, convergence = tune(search, inputs.n_jobs)
    found = complete_search(inputs, evidence, tuned)
    return replace(found, convergence=convergence + found.convergence)


@dataclass(frozen=True)
class PublishedSearch(Search):
    follows_gene_scores = False

    def model_of_genes(self, q: Doubles) -> GeneModel:
        return self.gene_model

    def model_of_sites(self, genes: GeneScores) -> tuple[SiteModel, Indices]:
        return self.site_model, np.arange(len(genes.counts))
