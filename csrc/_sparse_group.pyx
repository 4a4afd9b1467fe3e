"""Shrinkage and row sweeps for the sparse-group regression of genes on sites.

Sites and residuals are zero-padded rows, scaled so that the step parameter rho is 1.
Coefficients are stored site by site: those of one site lie between two offsets in ``starts``.
"""

import numpy as np

from cython cimport floating
from cython.parallel cimport prange, threadid
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy

from leaf_loops cimport LANES, axpy, dot, padded
from solver_loops cimport Penalty, gram, list_moved, list_stale, load_row, prefetch, shrink_row

cdef enum:
    # Between two sweeps of the whole working set, this many visit its nonzero entries only.
    NONZERO_SWEEPS = 8
    MAX_ROW_STEPS = 20
    PREFETCH_AHEAD = 256  # entries; the processor does not foresee reads between scattered ones
    PRODUCTS_BETWEEN_CHECKPOINTS = 200_000_000


def shrink(floating[:, ::1] values, double alpha, double beta, double u, double v, int n_threads):
    """Shrink the entries of ``values`` and then each row as a whole, in place."""
    cdef Penalty penalty = Penalty(alpha, beta, u, v)
    cdef Py_ssize_t j, n = values.shape[1]
    cdef floating[:, ::1] rows = np.zeros((n_threads, padded(n)), np.asarray(values).dtype)
    cdef floating* row
    for j in prange(values.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        row = &rows[threadid(), 0]
        memcpy(row, &values[j, 0], n * sizeof(floating))
        shrink_row(row, n, &penalty)
        memcpy(&values[j, 0], row, n * sizeof(floating))


def check(
    const floating[::1] gradient,
    const Py_ssize_t[::1] starts,
    const Py_ssize_t[::1] nonzero,
    const floating[::1] values,
    Py_ssize_t n_genes,
    double alpha,
    double beta,
    double u,
    double v,
):
    """Apply the fixed-point equation to the sites whose entries lie between ``starts``.

    ``gradient`` begins at ``starts[0]``; the entries ``nonzero`` have ``values``. Returns the
    largest change, the entries that are or would become nonzero with their present values, and for
    each site their number and the sum of squares of both values.
    """
    cdef Penalty penalty = Penalty(alpha, beta, u, v)
    cdef Py_ssize_t n_sites = starts.shape[0] - 1, j, k, size, n_seen = 0, n_found = 0
    dtype = np.asarray(values).dtype
    cdef floating[:, ::1] buffers = np.zeros((2, padded(n_genes)), dtype)
    cdef floating* old = &buffers[0, 0]
    cdef floating* new = &buffers[1, 0]
    cdef Py_ssize_t[::1] working = np.empty(gradient.shape[0] + 1, np.intp)
    cdef floating[::1] coef = np.empty(gradient.shape[0] + 1, dtype)
    cdef Py_ssize_t[::1] counts = np.zeros(n_sites, np.intp)
    cdef double[::1] squares = np.zeros(n_sites)
    cdef Py_ssize_t first_seen, first_found, large = 0
    cdef double violation = 0, square
    with nogil:
        for j in range(n_sites):
            size, first_seen, first_found, square = starts[j + 1] - starts[j], n_seen, n_found, 0
            # Most sites have no entry that is nonzero or passes the threshold.
            while large < gradient.shape[0] and (
                large < starts[j] - starts[0] or fabs(gradient[large]) <= <floating>alpha
            ):
                large += 1
            if large >= starts[j + 1] - starts[0] and not (
                n_seen < nonzero.shape[0] and nonzero[n_seen] < starts[j + 1]
            ):
                continue
            memcpy(new, &gradient[starts[j] - starts[0]], size * sizeof(floating))
            while n_seen < nonzero.shape[0] and nonzero[n_seen] < starts[j + 1]:
                old[nonzero[n_seen] - starts[j]] = values[n_seen]
                new[nonzero[n_seen] - starts[j]] += values[n_seen]
                n_seen += 1
            if not shrink_row(new, size, &penalty) and n_seen == first_seen:
                continue
            for k in range(size):
                working[n_found], coef[n_found] = starts[j] + k, old[k]
                n_found += (old[k] != 0) | (new[k] != 0)
                violation = max(violation, fabs(new[k] - old[k]))
                square += <double>new[k] * new[k] + <double>old[k] * old[k]
                old[k] = 0
            counts[j], squares[j] = n_found - first_found, square
    found = working[:n_found], coef[:n_found], counts, squares
    return violation, *map(np.asarray, found)


def pair_products(
    const floating[:, ::1] left,
    const floating[:, ::1] right,
    const Py_ssize_t[::1] left_rows,
    const Py_ssize_t[::1] right_rows,
    floating[::1] out,
    int n_threads,
):
    """``out[e] = left[left_rows[e]] @ right[right_rows[e]]``."""
    cdef Py_ssize_t e
    for e in prange(out.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        out[e] = dot(&left[left_rows[e], 0], &right[right_rows[e], 0], left.shape[1])


def assign_slots(const Py_ssize_t[::1] genes, Py_ssize_t n_genes):
    """For each entry, how many before it have the same gene."""
    cdef int[::1] seen = np.zeros(n_genes, np.intc), slots = np.empty(genes.shape[0], np.intc)
    cdef Py_ssize_t e
    with nogil:
        for e in range(genes.shape[0]):
            slots[e] = seen[genes[e]]
            seen[genes[e]] += 1
    return np.asarray(slots)


def fill_grams(
    const floating[:, ::1] sites,
    const Py_ssize_t[:, ::1] members,
    const Py_ssize_t[::1] counts,
    floating[:, :, ::1] out,
):
    """``out[g]`` = the products among the first ``counts[g]`` of ``sites[members[g]]``, padded."""
    cdef Py_ssize_t g, k, i
    with nogil:
        for g in range(members.shape[0]):
            for k in range(counts[g]):
                for i in range(0, min(sites.shape[1], 256), 16):
                    prefetch(&sites[members[g, k], i])
            gram(&sites[0, 0], &members[g, 0], counts[g], sites.shape[1], &out[g, 0, 0], out.shape[2])


cdef inline void solve_row(
    const floating* coef,
    const floating* alone,
    floating floor,
    floating* row,
    floating* trial,
    Py_ssize_t size,
    double square,
    const Penalty* penalty,
    double tol,
) noexcept nogil:
    # From coef, move row towards row = shrink(row + alone - square * row), where `alone` is the
    # site's product with the residuals that the other sites leave, and `square` its squared norm.
    # Only the entries with |coef| > floor take part.
    cdef Py_ssize_t k, _
    cdef double change, damping = 1
    if penalty.u == 1 and penalty.v == 1:  # the solution does not depend on the step
        load_row(coef, floor, alone, 0, size, row)
        shrink_row(row, size, penalty)
        for k in range(size):
            row[k] /= square
        return
    if fabs(square - 1) < 1e-5:  # the equation is explicit
        load_row(coef, floor, alone, <floating>(1 - square), size, row)
        shrink_row(row, size, penalty)
        return
    if square > 1:
        # A full step would overshoot, by as much as the steepest slope of the shrinkage.
        damping = 1 / (1 + (2 - penalty.u) * (2 - penalty.v) * (square - 1))
    memcpy(row, coef, size * sizeof(floating))
    for _ in range(MAX_ROW_STEPS):
        load_row(coef, floor, alone, 0, size, trial)
        axpy(1 - square, row, trial, padded(size))
        shrink_row(trial, size, penalty)
        change = 0
        for k in range(size):
            change = max(change, fabs(trial[k] - row[k]))
            if trial[k] == 0 and fabs(row[k]) * max(square, 1) < tol:
                row[k] = 0
            else:
                row[k] += damping * (trial[k] - row[k])
        if change < 0.1 * tol:
            return


def sweep(
    const floating[:, ::1] sites,
    const floating[::1] squares,
    floating[:, ::1] state,
    const floating[:, :, ::1] grams,
    const Py_ssize_t[::1] order,
    const Py_ssize_t[::1] starts,
    const Py_ssize_t[::1] genes,
    const int[::1] slots,
    floating[::1] values,
    double alpha,
    double beta,
    double u,
    double v,
    double tol,
    int max_sweeps,
    checkpoint,
):
    """Solve one site's fixed-point equation after another, until no change exceeds ``tol``.

    ``starts``, ``genes``, ``slots`` and ``values`` hold the working set, and ``order`` its sites.
    ``state`` has a row for each gene: its residual, or if ``grams`` is not None the products of
    that with its sites. Updates ``values`` and ``state``, and returns the number of sweeps.
    ``checkpoint()`` is called now and then, and may raise.
    """
    cdef Penalty penalty = Penalty(alpha, beta, u, v)
    cdef Py_ssize_t width = state.shape[1], n_genes = state.shape[0], n_rows = order.shape[0]
    cdef Py_ssize_t depth = 0 if grams is None else grams.shape[1]
    cdef Py_ssize_t i, e, m, b, g, first, size, n_listed, fetched, work = 0
    dtype = np.asarray(values).dtype
    # The working set in the order of its visits, so that a sweep reads memory in sequence.
    cdef int[:, ::1] labels = np.zeros((2, values.shape[0] + LANES), np.intc)
    cdef floating[:, ::1] by_entry = np.zeros((3, values.shape[0] + LANES), dtype)
    cdef int* gene = &labels[0, 0]
    cdef int* slot = &labels[1, 0]
    cdef floating* coef = &by_entry[0, 0]
    # Most genes settle long before the last. So an entry keeps its product with the residual
    # until the summed lengths of that residual's changes pass `valid_until`.
    cdef floating* products = &by_entry[1, 0]
    cdef floating* valid_until = &by_entry[2, 0]
    cdef floating[:, ::1] by_gene = np.zeros((3, padded(n_genes)), dtype)
    cdef floating* travelled = &by_gene[0, 0]
    cdef floating* row = &by_gene[1, 0]
    cdef Py_ssize_t[::1] firsts = np.zeros(n_rows + 1, np.intp)
    cdef floating[::1] row_squares = np.empty(n_rows, dtype)
    cdef int[::1] listed = np.empty(n_genes, np.intc)
    cdef const floating* site
    cdef floating floor, slope, step, square, norm, weight, slack, change, negligible = 0.3 * tol
    cdef int n_sweeps = 0, until_whole = 0
    with nogil:
        m = 0
        for i in range(n_rows):
            for e in range(starts[order[i]], starts[order[i] + 1]):
                gene[m], slot[m] = <int>genes[e], slots[e] if depth else 0
                coef[m], valid_until[m] = values[e], -1
                m += 1
            firsts[i + 1], row_squares[i] = m, squares[order[i]]
        while n_sweeps < max_sweeps:
            n_sweeps += 1
            change, fetched, floor = 0, 0, 0 if until_whole else -1
            for i in range(n_rows):
                first, size = firsts[i], firsts[i + 1] - firsts[i]
                while fetched < first + size + PREFETCH_AHEAD and fetched < values.shape[0]:
                    for b in range(2):
                        prefetch(&labels[b, fetched])
                    for b in range(3):
                        prefetch(&by_entry[b, fetched])
                    fetched += LANES
                n_listed = list_stale(
                    coef + first, floor, travelled, gene + first, valid_until + first, size,
                    &listed[0],
                )
                work += 16 * size + width * n_listed
                if work > PRODUCTS_BETWEEN_CHECKPOINTS:
                    work = 0
                    with gil:
                        checkpoint()
                if n_listed == 0 or row_squares[i] == 0:
                    continue

                site, square = &sites[order[i], 0], row_squares[i]
                norm, weight = <floating>sqrt(square), max(square, 1)
                slack = negligible / norm
                for m in range(n_listed):
                    e = first + listed[m]
                    g = gene[e]
                    slope = state[g, slot[e]] if depth else dot(site, &state[g, 0], width)
                    products[e], valid_until[e] = slope + square * coef[e], travelled[g] + slack
                solve_row(
                    coef + first, products + first, floor, row, &by_gene[2, 0], size, square,
                    &penalty, tol,
                )

                n_listed = list_moved(coef + first, row, negligible / weight, size, &listed[0])
                for m in range(n_listed if depth else 0):
                    e = first + listed[m]
                    for b in range(width // LANES):
                        prefetch(&grams[gene[e], slot[e], b * LANES])
                for m in range(n_listed):
                    e = first + listed[m]
                    g, step = gene[e], row[listed[m]] - coef[e]
                    coef[e] = row[listed[m]]
                    travelled[g] += <floating>fabs(step) * norm
                    change = max(change, <floating>fabs(step) * weight)
                    axpy(-step, &grams[g, slot[e], 0] if depth else site, &state[g, 0], width)
            if until_whole == 0:
                if change <= tol:
                    break
                until_whole = NONZERO_SWEEPS
            else:
                until_whole = 0 if change <= tol else until_whole - 1
        for i in range(n_rows):
            for m in range(firsts[i + 1] - firsts[i]):
                values[starts[order[i]] + m] = coef[firsts[i] + m]
    return n_sweeps
