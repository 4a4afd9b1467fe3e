"""Keep, for each gene, the sites that correlate most with it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from netewas._kernels import _screening
from netewas.arguments import check_integer
from netewas.arrays import CInts, Floats, Indices
from netewas.model.design import Design
from netewas.model.solvers.sparse_group import as_regression
from netewas.model.trait import TwoClasses
from netewas.runtime.interrupts import checkpoint
from netewas.runtime.memory import aligned_empty

# A block's products stay in the cache until they have been read.
BLOCK_SITES = 2048
BLOCK_GENES = 512
# The filter's sites stay in a core's cache, as floats and as integers. With many samples they
# cannot, and enough of them must share each pass over the genes.
FILTER_CELLS = 1 << 17
FEWEST_TILES = 8


def correlation_blocks(
    methylation: Floats, design: Design, genes: Floats
) -> Iterator[tuple[slice, slice, Floats]]:
    """Blocks of genes and sites with their correlations, which the next block overwrites."""
    buffer = np.empty(min(len(genes), BLOCK_GENES) * min(len(methylation), BLOCK_SITES), np.float32)
    for first_site in range(0, len(methylation), BLOCK_SITES):
        columns = slice(first_site, first_site + BLOCK_SITES)
        sites = design.standardized(methylation[columns])[0]
        for first_gene in range(0, len(genes), BLOCK_GENES):
            checkpoint()
            rows = slice(first_gene, first_gene + BLOCK_GENES)
            out = buffer[: len(genes[rows]) * len(sites)].reshape(-1, len(sites))
            yield rows, columns, np.matmul(genes[rows], sites.T, out=out)


def strongest_sites(
    methylation: Floats, design: Design, genes: Floats, depth: int
) -> tuple[Indices, Floats]:
    """Each gene's ``depth`` strongest sites, in no order, and the sizes of their correlations."""
    shape = len(genes), min(depth, len(methylation))
    sizes, sites = np.full(shape, -1, np.float32), np.zeros(shape, np.intc)
    # Longer rows would overflow the filter's integers.
    if _screening.HAS_FILTER and len(genes) and np.einsum("ij,ij->i", genes, genes).max() < 1.001:
        _keep_by_filter(methylation, design, genes, sizes, sites)
    else:
        for rows, columns, block in correlation_blocks(methylation, design, genes):
            _screening.keep_strongest(block, columns.start, sizes[rows], sites[rows])
    return sites.astype(np.intp), sizes


def _keep_by_filter(
    methylation: Floats, design: Design, genes: Floats, sizes: Floats, sites: CInts
) -> None:
    """Products of 16-bit integers, with a bound on their error, rule out most correlations."""
    width, panel = genes.shape[1], _screening.PANEL
    genes = np.ascontiguousarray(genes, np.float32)
    pairs = _screening.quantize(genes, panel).reshape(-1, panel, width // 2, 2).swapaxes(1, 2)
    panels = aligned_empty(pairs.shape, np.int16)
    panels[:] = pairs
    step = _screening.TILE * max(FILTER_CELLS // width // _screening.TILE, FEWEST_TILES)
    for first in range(0, len(methylation), step):
        checkpoint()
        block = design.standardized(methylation[first : first + step])[0]
        rounded = _screening.quantize(block, _screening.TILE)
        _screening.keep_strongest_rows(genes, panels, block, rounded, first, sizes, sites)


def screen_sites(X: ArrayLike, Y: ArrayLike, n_sites: int) -> sparse.csr_array:
    """For each column of Y, keep the ``n_sites`` columns of X that correlate most with it.

    The sites × genes matrix of correlations is never held, and X is not copied.

    Parameters
    ----------
    X : (n_samples, n_sites) array
    Y : (n_samples, n_genes) array
    n_sites : int
        It may exceed the number of sites.

    Returns
    -------
    (n_sites, n_genes) sparse array
        The sizes of the kept correlations: a ``pattern`` for `netewas.sparse_group_fit`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 20))
    >>> screen_sites(X, -X[:, [19]], 1).nonzero()[0].tolist()
    [19]
    """
    x, y = as_regression(X, Y)
    depth = min(check_integer("n_sites", n_sites, 1), x.shape[1])
    centring = Design.plain(TwoClasses("", np.zeros(len(x), bool)))
    sites, sizes = strongest_sites(x.T, centring, centring.standardized(y.T)[0], depth)
    starts = np.arange(len(sites) + 1) * depth
    return sparse.csc_array(
        (sizes.ravel(), sites.ravel(), starts), (x.shape[1], len(sites))
    ).tocsr()
