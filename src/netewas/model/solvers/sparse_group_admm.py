"""NcADMM of Chartrand & Wohlberg (2013), on rows that are scaled so that rho is 1."""

import numpy as np
from scipy import linalg

from netewas._kernels import _sparse_group
from netewas.arrays import Floats
from netewas.model.solvers.sparse_group_sweeps import BLOCK_ENTRIES, Pattern, Shrinkage
from netewas.runtime.interrupts import checkpoint

# The fixed-point equation costs as much to check as an iteration does.
ITERATIONS_BETWEEN_CHECKS = 10


def ncadmm(
    sites: Floats,
    genes: Floats,
    pattern: Pattern,
    shrinkage: Shrinkage,
    tol: float,
    max_iterations: int,
    n_threads: int = 1,
) -> tuple[Floats, float, int]:
    """Return W as a dense matrix, its largest violation and the number of iterations."""
    allowed = None
    if pattern.pairs is not None:
        allowed = np.zeros((len(sites), len(genes)), bool)
        allowed[pattern.pairs] = True

    def shrunk(values: Floats) -> Floats:
        if allowed is not None:
            values *= allowed
        _sparse_group.shrink(values, *shrinkage, n_threads)
        return values

    def descend(coef: Floats, step: Floats) -> Floats:
        """``coef + step @ (Y - X @ coef)``, in blocks of genes that keep each product short."""
        moved = np.empty_like(coef)
        width = max(16, 8 * BLOCK_ENTRIES // len(sites))
        for start in range(0, len(genes), width):
            checkpoint()
            block = slice(start, start + width)
            moved[:, block] = coef[:, block] + step @ (genes[block].T - sites.T @ coef[:, block])
        return moved

    ridge = _ridge_operator(sites)
    coef = np.zeros((len(sites), len(genes)), sites.dtype)
    dual, n_iterations = np.zeros_like(coef), 0
    while True:
        violation = float(np.abs(shrunk(descend(coef, sites)) - coef).max())
        if violation <= tol or n_iterations == max_iterations:
            return coef, violation, n_iterations
        for _ in range(min(ITERATIONS_BETWEEN_CHECKS, max_iterations - n_iterations)):
            # B = (X'X + I)^-1 (X'Y + W - dual), written as a step from W - dual.
            dual += descend(coef - dual, ridge)
            coef = shrunk(dual.copy())
            dual -= coef
            n_iterations += 1


def _ridge_operator(sites: Floats) -> Floats:
    """(X'X + I)^-1 X', which equals X'(XX' + I)^-1: the smaller matrix is factorized."""
    few_sites = len(sites) <= sites.shape[1]
    rows = (sites if few_sites else sites.T).astype(np.float64)
    solved = linalg.cho_solve(linalg.cho_factor(rows @ rows.T + np.eye(len(rows))), rows)
    return np.ascontiguousarray(solved if few_sites else solved.T, sites.dtype)
