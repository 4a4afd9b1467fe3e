"""The first principal component of each gene's CpGs."""

import numpy as np

from netewas._kernels._components import first_axes
from netewas.arrays import Singles
from netewas.genes.layout import Block, GeneLayout
from netewas.model.design import Design
from netewas.model.measurements import Readable
from netewas.runtime.memory import derived_empty
from netewas.runtime.parallel import map_in_threads


def gene_components(
    matrix: Readable,
    layout: GeneLayout,
    design: Design,
    n_jobs: int | None,
    *,
    winsorize: bool,
    standardize: bool,
) -> Singles:
    """Genes × samples: the first principal component of each gene's adjusted CpGs."""
    components = derived_empty(matrix.storage, (len(layout.genes), matrix.shape[1]))

    def reduce(block: Block) -> None:
        cpgs = design.residuals(matrix, block.sites.ravel(), winsorize=winsorize)
        cpgs = cpgs.reshape(*block.sites.shape, -1)
        components[block.genes] = combine(cpgs, first_loadings(cpgs, standardize=standardize))

    map_in_threads(reduce, layout.blocks(matrix.shape[1]), n_jobs)
    return components


def first_loadings(block: Singles, *, standardize: bool = False) -> Singles:
    """Genes × CpGs weights for a centred genes × CpGs × samples ``block``.

    They have unit length, on the standardized CpGs if ``standardize``, and their largest is
    positive, so that they do not depend on the eigensolver's choice of sign.
    """
    n_cpgs, n_samples = block.shape[1:]
    if standardize:
        spread = np.sqrt(np.square(block).mean(axis=2))
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
        return first_loadings(block * scale[..., None]) * scale
    if n_cpgs <= n_samples:
        return first_axes(block)
    loadings = (block @ first_axes(block.mT)[..., None])[..., 0]
    loadings /= np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1e-30)
    largest = np.take_along_axis(loadings, np.abs(loadings).argmax(axis=1)[:, None], 1)
    return np.where(largest < 0, -loadings, loadings)


def combine(block: Singles, loadings: Singles) -> Singles:
    """Genes × samples: each gene's weighted sum of its CpGs."""
    return (loadings[:, None] @ block)[:, 0]
