"""The default search: CpG → gene within the trait, for the leading genes, at set sizes."""

from dataclasses import dataclass, replace

import numpy as np

from netewas.arrays import Doubles, Floats, Indices
from netewas.paths.gene_edges import GeneModel, evidence_with_prior, target_size
from netewas.paths.search import GeneScores, Search
from netewas.paths.significance import CIS_SHARES, ELIGIBLE_Q, PathFamily
from netewas.paths.site_edges import SiteModel
from netewas.paths.steps import PathInputs, Paths, complete_search


def search_paths(inputs: PathInputs) -> Paths:
    options, assays, edges = inputs.options, inputs.assays, inputs.cis_tests
    evidence = evidence_with_prior(inputs.genes, inputs.graph, options.seed)
    assert evidence.prior is not None
    cis = PathFamily.from_edges(edges, assays, CIS_SHARES)
    x, y, design = (
        assays.methylation.values,
        assays.expression.values,
        inputs.genes.adjustment.designs.main,
    )
    search = AdaptiveSearch(
        GeneModel(y, design, inputs.graph, options.l1_share, evidence.prior.penalty_weights),
        SiteModel(x, y, assays.adjusted, options.screen, options.u, options.v),
        inputs.halves,
        options,
        inputs.tester.scores,
        {gene: part.candidates for gene, part in edges.by_gene.items()},
        cis.called_genes(evidence, max(options.fdr, ELIGIBLE_Q)),
    )
    found = complete_search(inputs, evidence, cis, search)
    paths = found.candidates
    return replace(found, candidates=paths.take(~assays.made_by_trait(paths.sites, paths.genes)))


@dataclass(frozen=True)
class AdaptiveSearch(Search):
    follows_gene_scores = True

    #: Every gene's `normal_scores`.
    scores: Floats
    #: For each gene that has any, the cis CpGs that enter its fits.
    cis_candidates: dict[int, Indices]
    #: The genes of promising cis paths. They are modelled even if they do not lead.
    cis_genes: Indices

    def model_of_genes(self, q: Doubles) -> GeneModel:
        return replace(self.gene_model, size=self.options.genes_per_fit or target_size(q))

    def model_of_sites(self, genes: GeneScores) -> tuple[SiteModel, Indices]:
        modelled = np.append(genes.leading, np.setdiff1d(self.cis_genes, genes.leading))
        n_leading, per_gene = len(genes.leading), self.options.sites_per_gene
        cis = [self.cis_candidates.get(gene, modelled[:0]) for gene in modelled.tolist()]
        sizes = np.array([len(sites) for sites in cis])
        model = replace(
            self.site_model,
            genes=self.scores[modelled],
            n_screened=n_leading,
            cis_edges=np.concatenate(cis) * len(modelled) + np.repeat(np.arange(len(cis)), sizes),
            size=per_gene * n_leading + int(np.minimum(sizes[n_leading:], per_gene).sum()),
        )
        return model, modelled
