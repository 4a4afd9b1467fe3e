"""First principal axes of many small matrices, for which LAPACK's overhead exceeds the work."""

import numpy as np

from libc.math cimport sqrt
from libc.string cimport memcpy

from leaf_loops cimport dot, padded, shift_and_scale
from solver_loops cimport gram

cdef enum:
    # The power 2**14 separates eigenvalues that differ by a thousandth, to single precision.
    MOST_SQUARINGS = 14

# Once the other eigenvalues have this share of the trace, one more squaring removes them.
cdef double NEGLIGIBLE = 1e-4


cdef double scaled_gram(
    const float* rows, const Py_ssize_t[::1] every, Py_ssize_t width, float* out
) noexcept nogil:
    # Writes rows @ rows.T over its trace, as padded rows. Returns that trace.
    cdef Py_ssize_t a, k = every.shape[0], step = padded(k)
    cdef double trace = 0
    gram(rows, &every[0], <int>k, width, out, step)
    for a in range(k):
        trace += out[a * step + a]
    shift_and_scale(out, 0, NULL, 1 / trace if trace > 1e-35 else 0, out, k * step)
    return trace


def first_axes(const float[:, :, :] matrices):
    """For each matrix A, the leading unit eigenvector of A A', by repeated squaring.

    Its largest entry is positive. A matrix of zeros gets the first unit vector.
    """
    cdef Py_ssize_t k = matrices.shape[1], n = matrices.shape[2], j, a, i, best
    found = np.zeros((matrices.shape[0], k), np.float32)
    cdef float[:, ::1] out = found, rows = np.zeros((k, padded(n)), np.float32)
    cdef float[:, :, ::1] powers = np.zeros((2, k, padded(k)), np.float32)
    cdef Py_ssize_t[::1] every = np.arange(k, dtype=np.intp)
    cdef float* power
    cdef float* spare
    cdef double length
    with nogil:
        for j in range(matrices.shape[0]):
            for a in range(k):
                if matrices.strides[2] == sizeof(float):
                    memcpy(&rows[a, 0], &matrices[j, a, 0], n * sizeof(float))
                else:
                    for i in range(n):
                        rows[a, i] = matrices[j, a, i]
            power, spare = &powers[0, 0, 0], &powers[1, 0, 0]
            scaled_gram(&rows[0, 0], every, padded(n), power)
            for _ in range(MOST_SQUARINGS):
                power, spare = spare, power
                if scaled_gram(spare, every, padded(k), power) > 1 - 2 * NEGLIGIBLE:
                    break
            best = 0
            for a in range(k):
                if power[a * (padded(k) + 1)] > power[best * (padded(k) + 1)]:
                    best = a
            power += best * padded(k)
            length = sqrt(dot(power, power, padded(k)))
            if length > 0:
                shift_and_scale(power, 0, NULL, 1 / length, &out[j, 0], k)
            else:
                out[j, 0] = 1
    return found
