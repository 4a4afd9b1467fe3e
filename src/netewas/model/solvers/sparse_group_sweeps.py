"""The sparse-group fixed point by sweeps over the rows of a working set.

Sites and genes are zero-padded rows, scaled so that the step parameter rho is 1. With rows of
norm 1, the thresholds are correlations.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from netewas._kernels import _sparse_group
from netewas.arrays import CInts, Doubles, Floats, Indices
from netewas.model.algebra import pair_products
from netewas.runtime.blocks import padded_width, row_blocks
from netewas.runtime.interrupts import checkpoint
from netewas.runtime.memory import aligned_empty

MAX_SWEEPS = 20_000
# Entries whose gradient is held at one time.
BLOCK_ENTRIES = 1 << 19
# Room for the Gram matrices of 20,000 genes with 50 sites each, in each thread.
MAX_GRAM_BYTES = 1 << 28


class Shrinkage(NamedTuple):
    """The threshold and the exponent for entries (``alpha``, ``u``) and rows (``beta``, ``v``)."""

    alpha: float
    beta: float
    u: float = 0.5
    v: float = 0.5


@dataclass(frozen=True)
class Pattern:
    """The entries of a sites × genes matrix that may be nonzero, numbered site by site."""

    n_genes: int
    #: Each site's first entry, and then the number of entries.
    starts: Indices
    #: Each entry's site and gene; None if the pattern is the whole matrix.
    pairs: tuple[Indices, Indices] | None = None

    @classmethod
    def whole(cls, n_sites: int, n_genes: int) -> Self:
        return cls(n_genes, np.arange(n_sites + 1) * n_genes)

    @classmethod
    def from_pairs(cls, sites: Indices, genes: Indices, n_sites: int, n_genes: int) -> Self:
        """From distinct pairs in any order."""
        sites, genes = np.divmod(np.sort(sites.astype(np.intp) * n_genes + genes, None), n_genes)
        return cls(n_genes, np.searchsorted(sites, np.arange(n_sites + 1)), (sites, genes))

    def locate(self, entries: Indices) -> tuple[Indices, Indices]:
        """The site and the gene of each of ``entries``."""
        sites = entries // self.n_genes if self.pairs is None else self.pairs[0][entries]
        return sites, self.genes_of(entries)

    def genes_of(self, entries: Indices) -> Indices:
        return entries % self.n_genes if self.pairs is None else self.pairs[1][entries]

    def blocks(self) -> Iterator[slice]:
        """Runs of sites with about `BLOCK_ENTRIES` entries each."""
        firsts = np.searchsorted(self.starts, np.arange(0, self.starts[-1], BLOCK_ENTRIES))
        bounds = np.union1d(firsts, len(self.starts) - 1).tolist()
        return map(slice, bounds, bounds[1:])


@dataclass(frozen=True)
class Grams:
    """The products among each gene's sites, for covariance updates (Friedman et al. 2010).

    A change of a coefficient then costs as many operations as its gene has sites, not samples.
    """

    #: Each entry's place among its gene's sites.
    slots: CInts
    #: Each entry's place in a matrix of genes × padded slots.
    cells: Indices
    #: Genes × slots × padded slots.
    products: Floats

    @classmethod
    def if_faster(cls, sites: Floats, pattern: Pattern) -> Self | None:
        """None where they would be slower than residuals, or too large."""
        if pattern.pairs is None:
            return None
        rows, genes = pattern.pairs
        slots = _sparse_group.assign_slots(genes, pattern.n_genes)
        counts = np.bincount(genes, minlength=pattern.n_genes)
        depth = int(counts.max(initial=0))
        shape = pattern.n_genes, depth, padded_width(depth)
        if not 0 < shape[2] < sites.shape[1] or math.prod(shape) * sites.itemsize > MAX_GRAM_BYTES:
            return None
        members = np.zeros(shape[:2], np.intp)
        members[genes, slots] = rows
        products = aligned_empty(shape, sites.dtype)
        for block in row_blocks(pattern.n_genes, depth * sites.shape[1]):
            checkpoint()
            _sparse_group.fill_grams(sites, members[block], counts[block], products[block])
        return cls(slots, genes * shape[2] + slots, products)


class RowSweeps:
    """A fit that starts from zero. Each call of `solve` goes on from the last solution."""

    def __init__(self, sites: Floats, genes: Floats, pattern: Pattern, n_threads: int = 1) -> None:
        self.sites, self.genes, self.pattern, self.n_threads = sites, genes, pattern, n_threads
        every = np.arange(len(sites))
        self._squares = pair_products(sites, sites, every, every)
        self._grams = Grams.if_faster(sites, pattern)
        self.restart()

    def restart(self) -> None:
        """Set all coefficients to zero."""
        #: The pattern's nonzero entries, in rising order, and their coefficients.
        self.entries: Indices = np.empty(0, np.intp)
        self.coef: Floats = np.empty(0, self.sites.dtype)
        self.n_sweeps = 0
        # For each gene its residual, or with Gram matrices the products of that with its sites.
        if self._grams is None or self.pattern.pairs is None:
            self._state = self.genes.copy()
        else:
            self._state = aligned_empty(self._grams.products.shape[::2], self.sites.dtype)
            self._state.fill(0)
            self._state.ravel()[self._grams.cells] = pair_products(
                self.sites, self.genes, *self.pattern.pairs, self.n_threads
            )

    def solve(self, shrinkage: Shrinkage, tol: float, max_sweeps: int = MAX_SWEEPS) -> float:
        """Return the largest violation of the fixed-point equation that is left."""
        last_sweep, grams = self.n_sweeps + max_sweeps, self._grams
        while True:
            checks = [self._check(block, shrinkage) for block in self.pattern.blocks()]
            violation = max((found[0] for found in checks), default=0.0)
            if violation <= tol or self.n_sweeps >= last_sweep:
                return violation
            _, *parts = zip(*checks, strict=True)
            working, coef, counts, strength = map(np.concatenate, parts)
            # Of two correlated sites the one visited first tends to stay, so the stronger leads.
            rows = np.flatnonzero(strength)
            self.n_sweeps += _sparse_group.sweep(
                self.sites,
                self._squares,
                self._state,
                None if grams is None else grams.products,
                rows[np.argsort(-strength[rows], kind="stable")],
                np.append(0, np.cumsum(counts)),
                self.pattern.genes_of(working),
                None if grams is None else grams.slots[working],
                coef,
                *shrinkage,
                # A working set that will still change is not worth solving exactly.
                max(0.5 * tol, 0.1 * violation),
                last_sweep - self.n_sweeps,
                checkpoint,
            )
            kept = np.flatnonzero(coef != 0)
            self.entries, self.coef = working[kept], coef[kept]

    def _check(
        self, sites: slice, shrinkage: Shrinkage
    ) -> tuple[float, Indices, Floats, Indices, Doubles]:
        checkpoint()
        starts = self.pattern.starts[sites.start : sites.stop + 1]
        own = slice(*np.searchsorted(self.entries, starts[[0, -1]]))
        gradient = self.gradient(sites)
        return _sparse_group.check(
            gradient, starts, self.entries[own], self.coef[own], len(self.genes), *shrinkage
        )

    def gradient(self, sites: slice) -> Floats:
        """For each entry of these sites, the site's product with the gene's residual."""
        entries = slice(self.pattern.starts[sites.start], self.pattern.starts[sites.stop])
        if self.pattern.pairs is None:
            return (self.sites[sites] @ self._state.T).ravel()
        if self._grams is not None:
            return self._state.take(self._grams.cells[entries], mode="wrap")  # the fastest mode
        rows, genes = (index[entries] for index in self.pattern.pairs)
        return pair_products(self.sites, self._state, rows, genes, self.n_threads)
