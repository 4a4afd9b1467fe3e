"""A study as the gene-level methods read it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from netewas.arrays import Doubles, Floats, Indices, Singles
from netewas.genes.components import gene_components
from netewas.genes.layout import GeneLayout
from netewas.genes.loci import Loci
from netewas.genes.prior.evidence import Evidence
from netewas.model.design import Design
from netewas.model.p_values import SMALLEST_P
from netewas.sites.testing import AssayTests


@dataclass(frozen=True)
class GeneData:
    """The methylation by gene, with every CpG's and every gene's own test on all samples."""

    sites: AssayTests
    layout: GeneLayout
    #: Whether components are formed from standardized CpGs.
    standardize: bool
    #: Genes × samples, from the winsorized residuals. They do not depend on the trait.
    components: Singles
    top_sites: Indices
    evidence: Evidence
    loci: Loci

    @classmethod
    def of(cls, sites: AssayTests, layout: GeneLayout, *, standardize: bool) -> Self:
        site_z = sites.associations.z
        components = gene_components(
            sites.assay.values,
            sites.assay.imputed,
            layout,
            sites.test.design.ordinary,
            sites.n_jobs,
            winsorize=sites.test.winsorize,
            standardize=standardize,
        )
        top = layout.best_sites(np.abs(site_z))
        if sites.min_delta:
            evidence = Evidence.of_best_sites(site_z[top], layout.sizes)
        else:
            component_z = sites.of_combinations(components, layout.sizes).z
            # A lone CpG is its own component.
            z = np.array([np.where(layout.sizes > 1, component_z, site_z[top]), site_z[top]])
            evidence = Evidence.of(z, layout.sizes)
        return cls(
            sites, layout, standardize, components, top, evidence, Loci.of(top, evidence.log_p())
        )

    @property
    def values(self) -> Floats:
        return self.sites.assay.values

    @property
    def design(self) -> Design:
        return self.sites.test.design.ordinary

    def residuals(self, sites: Indices) -> Singles:
        """Of some CpGs, as the components were formed from them."""
        imputed, winsorize = self.sites.assay.imputed, self.sites.test.winsorize
        return self.design.residuals(self.values, sites, imputed, winsorize=winsorize)

    @property
    def p_values(self) -> Doubles:
        return np.exp(np.maximum(self.evidence.log_p(), np.log(SMALLEST_P)))

    def own_order(self) -> Indices:
        """The genes by their own evidence, best first."""
        return np.argsort(self.evidence.log_p(), kind="stable")
