"""The lookups and the EM steps that every subsample repeats for all genes."""

import numpy as np

from libc.math cimport fabsf, sqrtf

from leaf_loops cimport N_ROTATIONS, axpy, dot, keep_rotated, keep_strongest

ROTATIONS = N_ROTATIONS


def levels(const float[:, ::1] z, const float[::1] costs, const float[::1] squares, float steps):
    """``round(sqrt(squares[round(steps * abs(z))] - costs[:, None]))``, within ``squares``' range."""
    cdef Py_ssize_t j, k
    cdef float top = squares.shape[0] - 1, place, level
    found = np.empty((z.shape[0], z.shape[1]), np.intp)
    cdef Py_ssize_t[:, ::1] out = found
    with nogil:
        for j in range(z.shape[0]):
            for k in range(z.shape[1]):
                place = fabsf(z[j, k]) * steps
                place = place if place < top else top
                level = squares[<Py_ssize_t>(place + <float>0.5)] - costs[j]
                level = sqrtf((level + fabsf(level)) / 2)
                out[j, k] = <Py_ssize_t>((level if level < top else top) + <float>0.5)
    return found


def strongest(const float[:, :, ::1] products, const float[:, :, ::1] squares):
    """The signed ``products**2 / squares`` of the largest size along axis 1, and its place."""
    cdef Py_ssize_t j, k, n = products.shape[2]
    found = np.zeros((products.shape[0], n), np.float32), np.zeros((products.shape[0], n), np.intc)
    cdef float[:, ::1] best = found[0]
    cdef int[:, ::1] places = found[1]
    with nogil:
        for j in range(products.shape[0]):
            for k in range(products.shape[1]):
                keep_strongest(&products[j, k, 0], &squares[j, k, 0], k, &best[j, 0], &places[j, 0], n)
    return found


def strongest_rotated(const float[:, :, ::1] rows, const float[::1] signs, const float[::1] spectrum):
    """For each rotation, the largest squared product along axis 1. See `keep_rotated`."""
    cdef Py_ssize_t j, k
    found = np.zeros((rows.shape[0], N_ROTATIONS), np.float32)
    cdef float[:, ::1] best = found
    with nogil:
        for j in range(rows.shape[0]):
            for k in range(rows.shape[1]):
                keep_rotated(&rows[j, k, 0], &signs[0], signs.shape[0], &spectrum[0], &best[j, 0])
    return found


def improve_shares(
    const double[:, ::1] likelihoods,
    const double[::1] counts,
    const double[::1] pseudo_counts,
    double[::1] shares,
    int n_steps,
):
    """EM steps on a mixture's ``shares``, in place. All but ``counts`` are padded with zeros."""
    cdef Py_ssize_t width = shares.shape[0], row, k
    cdef double total = np.sum(counts) + np.sum(pseudo_counts), density
    cdef double[::1] gains = np.zeros(width)
    with nogil:
        for _ in range(n_steps):
            for row in range(counts.shape[0]):
                density = dot(&likelihoods[row, 0], &shares[0], width)
                axpy(counts[row] / density, &likelihoods[row, 0], &gains[0], width)
            for k in range(width):
                shares[k] = (shares[k] * gains[k] + pseudo_counts[k]) / total
                gains[k] = 0
