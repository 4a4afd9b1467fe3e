"""Huber's regression of many features on one design, with sandwich errors.

It solves the equations of MASS::rlm: the clipped residuals are orthogonal to the design, and the
scale is their median size over 0.6745. The design is orthonormal, so a step adds the projection of
the clipped residuals and solves no system (Huber's algorithm with modified residuals).
"""

import numpy as np

from libc.math cimport fabs, fabsf, sqrt
from libc.string cimport memcpy, memset

from leaf_loops cimport absolute_sum, axpy, clip, dot, project_out, shift_and_scale, weighted_sum

cdef enum:
    MOST_STEPS = 500

cdef double QUARTILE = 0.6745
# The inverse of the share of normal residuals that are not clipped. Any step below 2 converges.
cdef float STEP = 1.2
# The steps end when no coefficient moves by this share of its standard error.
cdef double TOLERANCE = 5e-4
# A column is not estimated if the unclipped samples leave this share of its squared length.
cdef double REDUNDANT = 1e-4


cdef struct Work:
    Py_ssize_t n, width, p, k, n_observed
    double limit  # in units of the scale
    const float* basis  # p × width; the k tested directions come last
    const double* by_sample  # its transpose, n × p
    float* observed  # 1 or 0
    float* residuals  # 0 in a gap
    float* clipped
    float* scratch
    double* step
    double* coefficients
    double* hessian  # p × p, lower triangle


cdef float select(float* x, Py_ssize_t n, Py_ssize_t rank) noexcept nogil:
    # Hoare's selection. Afterwards no earlier value is larger than x[rank].
    cdef Py_ssize_t low = 0, high = n - 1, i, j
    cdef float pivot
    while low < high:
        pivot, i, j = x[rank], low, high
        while i <= j:
            while x[i] < pivot:
                i += 1
            while pivot < x[j]:
                j -= 1
            if i <= j:
                x[i], x[j] = x[j], x[i]
                i, j = i + 1, j - 1
        if j < rank:
            low = i
        if rank < i:
            high = j
    return x[rank]


cdef double median_size(Work* w, float low, float high) noexcept nogil:
    # Of the observed residuals. It is quick if the answer lies between low and high.
    cdef Py_ssize_t i, n_kept = 0, n_below = 0, n_gaps = w.n - w.n_observed
    cdef Py_ssize_t first = n_gaps + (w.n_observed - 1) // 2, second = n_gaps + w.n_observed // 2
    cdef float size, upper
    for i in range(w.n):
        size = fabsf(w.residuals[i])
        w.scratch[n_kept] = size
        n_below += size < low
        n_kept += (size >= low) & (size <= high)
    if n_below > first or n_below + n_kept <= second:
        n_below, n_kept = 0, w.n
        for i in range(w.n):
            w.scratch[i] = fabsf(w.residuals[i])
    upper = select(w.scratch, n_kept, second - n_below)
    size = upper if first == second else 0
    for i in range(second - n_below):
        size = max(size, w.scratch[i])
    return 0.5 * (<double>size + upper)


cdef double advance(Work* w, float factor) noexcept nogil:
    # Moves the fit along the projection of `clipped`, and returns the largest change.
    cdef Py_ssize_t a
    cdef double largest = 0
    memcpy(w.scratch, w.clipped, w.width * sizeof(float))
    project_out(w.basis, w.p, w.scratch, w.width, w.step)
    weighted_sum(factor, w.scratch, -factor, w.clipped, w.scratch, w.width)
    axpy(1, w.scratch, w.residuals, w.width)
    if w.n_observed < w.n:
        shift_and_scale(w.residuals, 0, w.observed, 1, w.residuals, w.n)
    for a in range(w.p):
        w.coefficients[a] += factor * w.step[a]
        largest = max(largest, fabs(w.step[a]))
    return largest


cdef double solve(Work* w) noexcept nogil:
    # From least squares to Huber's fit. Returns the size at which residuals are clipped, or 0 if
    # the fit passes through half of the values.
    cdef double spread = absolute_sum(w.residuals, w.width) / w.n_observed
    cdef double median, before, band = 0.25, moved
    memset(w.coefficients, 0, w.p * sizeof(double))
    memcpy(w.clipped, w.residuals, w.width * sizeof(float))
    advance(w, 1)
    median = 0.75 * absolute_sum(w.residuals, w.width) / w.n_observed
    for _ in range(MOST_STEPS):
        before, median = median, median_size(w, median * (1 - band), median * (1 + band))
        if median <= 1e-4 * spread:
            return 0
        band = min(max(fabs(median / before - 1), 0.02), 0.5)
        memcpy(w.clipped, w.residuals, w.width * sizeof(float))
        clip(w.clipped, w.limit * median / QUARTILE, w.width)
        moved = advance(w, STEP)
        if moved < TOLERANCE * median / QUARTILE:
            break
    return w.limit * median / QUARTILE


cdef bint factorize(Work* w, double limit) noexcept nogil:
    # Cholesky's factor of the unclipped samples' products. A redundant column gets an infinite
    # diagonal, in effect. Returns whether all tested columns are estimated.
    cdef Py_ssize_t i, a, b, p = w.p
    cdef const double* x
    cdef double* h = w.hessian
    cdef double total
    memset(h, 0, p * p * sizeof(double))
    for a in range(p):
        h[a * p + a] = 1
    for i in range(w.n):
        if fabsf(w.residuals[i]) > limit or not w.observed[i]:
            x = w.by_sample + i * p
            for a in range(p):
                total = x[a]
                for b in range(a + 1):
                    h[a * p + b] -= total * x[b]
    for a in range(p):
        for b in range(a + 1):
            total = h[a * p + b]
            for i in range(b):
                total -= h[a * p + i] * h[b * p + i]
            if b < a:
                h[a * p + b] = total / h[b * p + b]
            elif total > REDUNDANT:
                h[a * p + a] = sqrt(total)
            elif a < p - w.k:
                h[a * p + a] = 1e30
            else:
                return False
    return True


cdef double weigh_samples(Work* w, Py_ssize_t column, float* out) noexcept nogil:
    # Each sample's weight in a coefficient. Returns that diagonal cell of the inverse Hessian.
    cdef Py_ssize_t a, b, p = w.p
    cdef double* x = w.step
    for a in range(p):
        x[a] = a == column
        for b in range(column, a):
            x[a] -= w.hessian[a * p + b] * x[b]
        x[a] /= w.hessian[a * p + a]
    memset(out, 0, w.width * sizeof(float))
    for a in reversed(range(p)):
        for b in range(a + 1, p):
            x[a] -= w.hessian[b * p + a] * x[b]
        x[a] /= w.hessian[a * p + a]
        axpy(x[a], w.basis + a * w.width, out, w.width)
    shift_and_scale(out, 0, w.observed, 1, out, w.n)
    return x[column]


def fit(
    const float[:, ::1] basis, Py_ssize_t k, const float[::1] scale, const int[::1] subjects,
    const float[:, ::1] values, const unsigned char[:, ::1] missing, double limit,
):
    """Fit the rows of ``values``, times ``scale``, on the orthonormal, padded rows of ``basis``.

    The first of those is the intercept's, and the last k are tested. Returns for each row their
    coefficients, the sandwich covariance that is clustered by subject, and k of each of these: the
    diagonal of the inverse Hessian, and the number of subjects that, with equal weights, would
    give the variance as precisely. All are 0 for a row without an estimate. The clipped residuals
    come last.
    """
    cdef Py_ssize_t n = values.shape[1], width = basis.shape[1], p = basis.shape[0], j, i, a, b
    cdef const double[:, ::1] by_sample = np.ascontiguousarray(np.asarray(basis).T, np.float64)
    cdef float[:, ::1] rows = np.zeros((5 + k, width), np.float32)
    cdef double[:, ::1] small = np.empty((2 + p, p))
    found = [np.zeros((len(values), *shape)) for shape in ((k,), (k, k), (k,), (k,))]
    found.append(np.zeros((len(values), width), np.float32))
    cdef double[:, ::1] coefficients = found[0], inverse = found[2], effective = found[3]
    cdef double[:, :, ::1] covariance = found[1]
    cdef float[:, ::1] clipped = found[4]
    cdef Work w = Work(
        n, width, p, k, n, limit, &basis[0, 0], &by_sample[0, 0], &rows[0, 0], &rows[1, 0], NULL,
        &rows[2, 0], &small[0, 0], &small[1, 0], &small[2, 0],
    )
    cdef float* weights = &rows[3, 0]
    cdef float* squares = &rows[4, 0]
    cdef bint masked = missing is not None
    cdef double level, at
    with nogil:
        for j in range(values.shape[0]):
            w.clipped, w.n_observed, level = &clipped[j, 0], 0, 0
            for i in range(n):
                w.observed[i] = not (masked and missing[j, i])
                w.n_observed += w.observed[i] > 0
                level += w.observed[i] * values[j, i]
            if w.n_observed <= p:
                continue
            shift_and_scale(&values[j, 0], level / w.n_observed, &scale[0], 1, w.residuals, n)
            shift_and_scale(w.residuals, 0, w.observed, 1, w.residuals, n)
            at = solve(&w)
            if at == 0 or not factorize(&w, at):
                continue
            for a in range(k):
                coefficients[j, a] = w.coefficients[p - k + a]
                inverse[j, a] = weigh_samples(&w, p - k + a, weights)
                memset(squares, 0, width * sizeof(float))
                memset(&rows[5 + a, 0], 0, width * sizeof(float))
                for i in range(n):
                    rows[5 + a, subjects[i]] += weights[i] * w.clipped[i]
                    squares[subjects[i]] += weights[i] * weights[i]
                effective[j, a] = absolute_sum(squares, width) ** 2 / dot(squares, squares, width)
                for b in range(a + 1):
                    covariance[j, a, b] = dot(&rows[5 + a, 0], &rows[5 + b, 0], width)
                    covariance[j, b, a] = covariance[j, a, b]
    return found
