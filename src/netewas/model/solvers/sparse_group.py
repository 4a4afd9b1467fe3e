"""`sparse_group_fit`: the sparse-group regression of genes on sites, on a user's arrays."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from netewas.arguments import (
    as_numbers,
    as_sparse,
    by_label,
    check_choice,
    check_finite,
    check_integer,
    check_number,
    labels_of,
)
from netewas.arrays import Floats
from netewas.errors import ConvergenceWarning, InputError
from netewas.model.solvers.sparse_group_admm import ncadmm
from netewas.model.solvers.sparse_group_sweeps import MAX_SWEEPS, Pattern, RowSweeps, Shrinkage
from netewas.runtime.blocks import padded_width
from netewas.runtime.parallel import count_threads

SOLVERS = ("sweeps", "admm")
# At an exponent this low the shrinkage is practically hard thresholding.
LOWEST_EXPONENT = -100
# Single precision is used while the tolerance, on columns of norm 1, is at least this.
SINGLE_PRECISION_FLOOR = 2e-5
# rho may differ from the largest squared column norm of X by this factor.
RHO_RANGE = 1e12


@dataclass(frozen=True)
class SparseGroupFit:
    """The result of `sparse_group_fit`.

    Attributes
    ----------
    coef : (n_sites, n_genes) sparse array
    converged : bool
    residual : float
        The largest absolute violation of the fixed-point equation.
    n_iterations : int
        Sweeps, or iterations of ADMM.
    rho : float
    """

    coef: sparse.csr_array
    converged: bool
    residual: float
    n_iterations: int
    rho: float


def sparse_group_fit(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    alpha: float,
    beta: float,
    u: float = 0.5,
    v: float = 0.5,
    rho: float | None = None,
    tol: float = 1e-4,
    pattern: Any = None,
    solver: str = "sweeps",
    max_iterations: int = MAX_SWEEPS,
    n_jobs: int | None = 1,
) -> SparseGroupFit:
    """Regress the columns of Y on those of X, with few nonzero rows and few entries in each.

    Solves ``W = shrink(W + X' (Y - X W) / rho)``. The shrinkage acts on the entries, with the
    threshold ``alpha / rho`` and the exponent ``u``, and then on the rows, with ``beta / rho`` and
    ``v``. At ``u = v = 1`` the solution minimizes
    ``||Y - X W||^2 / 2 + alpha * sum(abs(W)) + beta * sum(norm(W, axis=1))``. Lower exponents
    shrink large coefficients less; the equation can then have several solutions.

    Parameters
    ----------
    X : (n_samples, n_sites) array
    Y : (n_samples, n_genes) array
        Both are used as given, without centring or scaling. A vector is one gene.
    alpha, beta : float
        0 or more.
    u, v : float
        At most 1.
    rho : float, optional
        By default the largest squared column norm of X. Below ``u = v = 1`` it changes the problem.
    tol : float
        The largest accepted ``residual``. It is tightened in proportion where the scales of X and
        Y keep the coefficients below 1.
    pattern : (n_sites, n_genes) sparse or dense array, optional
        Only its nonzero entries may be selected. `netewas.paths.screen_sites` makes one.
    solver : {"sweeps", "admm"}
        Sweeps over the rows of a working set, or NcADMM. The latter is much slower, holds dense
        matrices, and may not converge below ``u = v = 1``.
    max_iterations : int
        A fit that needs more is marked in ``converged``, with a warning.
    n_jobs : int or None
        Threads; None means all cores.

    References
    ----------
    Yuan and Huang (2019), Eqs. 4, 5 and 10.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 20))
    >>> fit = sparse_group_fit(X, X[:, [3, 3, 7]], alpha=30, beta=10)
    >>> [index.tolist() for index in fit.coef.nonzero()], fit.converged
    ([[3, 3, 7], [0, 1, 2]], True)
    """
    x, y = as_regression(X, Y)
    n_sites, n_genes = x.shape[1], y.shape[1]
    alpha, beta = check_number("alpha", alpha, 0), check_number("beta", beta, 0)
    u, v = check_exponents(u, v)
    tol = check_number("tol", tol, 0, above=True)
    check_choice("solver", solver, SOLVERS)
    max_iterations = check_integer("max_iterations", max_iterations, 1)
    n_threads = count_threads(n_jobs)
    allowed = Pattern.whole(n_sites, n_genes)
    if pattern is not None:
        pattern = by_label("pattern", pattern, labels_of(X)[1], labels_of(Y)[1])
        sites, genes = as_sparse("pattern", pattern, (n_sites, n_genes)).nonzero()
        allowed = Pattern.from_pairs(sites, genes, n_sites, n_genes)
    x_square, y_square = _largest_square(x), _largest_square(y)
    if rho is not None:
        rho = check_number("rho", rho, x_square / RHO_RANGE, x_square * RHO_RANGE)
    rho = x_square if rho is None else rho

    # The solvers take rho as 1 and genes of norm at most 1, so their coefficients are in `unit`s.
    unit = np.sqrt(y_square) / np.sqrt(rho)
    shrinkage = Shrinkage(alpha / rho / unit, beta / rho / unit, u, v)
    unit_tol = tol * min(1 / unit, 1, np.sqrt(x_square / rho))
    unit_error = unit_tol / max(np.sqrt(x_square / rho), 1)
    dtype = np.float32 if unit_error >= SINGLE_PRECISION_FLOOR else np.float64
    site_rows, gene_rows = _scaled_rows(x, rho, dtype), _scaled_rows(y, y_square, dtype)
    if solver == "admm":
        coef, violation, n_iterations = ncadmm(
            site_rows, gene_rows, allowed, shrinkage, unit_tol, max_iterations, n_threads
        )
    else:
        fit = RowSweeps(site_rows, gene_rows, allowed, n_threads)
        violation = fit.solve(shrinkage, unit_tol, max_iterations)
        coef = sparse.coo_array((fit.coef, allowed.locate(fit.entries)), (n_sites, n_genes))
        n_iterations = fit.n_sweeps
    converged = bool(violation <= unit_tol)
    if not converged:
        warnings.warn(
            f"The fit did not converge in {n_iterations:,} iterations; its residual is "
            f"{violation * unit:.2g}. Raise max_iterations, tol or the penalties.",
            ConvergenceWarning,
            stacklevel=2,
        )
    scaled = sparse.csr_array(coef, dtype=np.float64) * unit
    return SparseGroupFit(scaled, converged, float(violation * unit), n_iterations, rho)


def as_regression(X: ArrayLike, Y: Any) -> tuple[Floats, Floats]:
    """X and Y as finite matrices with the same samples in their rows."""
    x, Y = as_numbers("X", X, 2), by_label("Y", Y, labels_of(X)[0])
    is_vector = getattr(Y, "ndim", None) == 1 or (
        isinstance(Y, list | tuple) and all(map(np.isscalar, Y))
    )
    y = as_numbers("Y", Y, 1)[:, None] if is_vector else as_numbers("Y", Y, 2)
    if len(x) != len(y):
        raise InputError(
            f"X and Y must have one row for each sample; they have {len(x)} and {len(y)} rows."
        )
    check_finite("X", x)
    check_finite("Y", y)
    return x, y


def check_exponents(u: Any, v: Any) -> tuple[float, float]:
    return check_number("u", u, LOWEST_EXPONENT, 1), check_number("v", v, LOWEST_EXPONENT, 1)


def _largest_square(columns: Floats) -> float:
    """The largest squared column norm, or 1 if all vanish."""
    return float(np.einsum("ij,ij->j", columns, columns, dtype=np.float64).max()) or 1.0


def _scaled_rows(columns: Floats, square: float, dtype: Any) -> Floats:
    rows = np.zeros((columns.shape[1], padded_width(len(columns))), dtype)
    np.divide(columns.T, np.sqrt(np.float64(square)), out=rows[:, : len(columns)])
    return rows
