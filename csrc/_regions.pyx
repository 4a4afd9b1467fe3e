"""Runs of neighbouring CpGs: their correlations, their tests, and the regions that they make.

CpGs are in the order of the genome. ``room`` says how many of the following ones are neighbours of
each, and column j of a band of correlations is that with the CpG j + 1 places on.
"""

import numpy as np

from libc.math cimport INFINITY, exp, fabs, fmax, log1p, sqrt

from leaf_loops cimport LANES, dot, row_dots, shift_and_scale

# In a run, the largest statistic counts for at most this much more than the second, so that no
# single CpG makes a region. With a shared effect the two are rarely further apart.
cdef double LARGEST_LEAD = 1
# A region may join one of this many before it, which keeps the time linear.
cdef Py_ssize_t LOOK_BACK = 8


def unit_rows(const float[:, :] rows, const float[::1] weights):
    """Rows that are contiguous, times the weights, and then padded and of length 1 (or 0)."""
    cdef Py_ssize_t n = rows.shape[1], width = (n + LANES - 1) // LANES * LANES, i, j
    units = np.empty((rows.shape[0], width), np.float32)
    cdef float[:, ::1] out = units
    cdef float* row
    with nogil:
        for i in range(rows.shape[0]):
            row = &out[i, 0]
            for j in range(n, width):
                row[j] = 0
            shift_and_scale(&rows[i, 0], 0, &weights[0], 1, row, n)
            shift_and_scale(row, 0, NULL, 1 / fmax(sqrt(dot(row, row, width)), 1e-30), row, width)
    return units


def band_products(const float[:, ::1] rows, const unsigned char[::1] room, Py_ssize_t width):
    """Each padded row's products with its neighbours."""
    cdef Py_ssize_t n = rows.shape[0], i, reach
    band = np.zeros((n, width), np.float32)
    cdef float[:, ::1] out = band
    with nogil:
        for i in range(n - 1):
            if room[i]:
                reach = min(<Py_ssize_t>room[i], n - 1 - i)
                row_dots(&rows[i + 1, 0], reach, &rows[i, 0], rows.shape[1], &out[i, 0])
    return band


def shrink(
    const float[:, ::1] band,
    const unsigned char[::1] room,
    const long long[::1] position,
    const float[:, ::1] offset,
    double share,
):
    """``share`` of each correlation, plus the ``offset`` of its distance and lag. NaN is 0."""
    cdef Py_ssize_t n = band.shape[0], i, lag
    cdef long long distance, furthest = offset.shape[0] - 1
    cdef float own
    shrunk = np.zeros((n, band.shape[1]), np.float32)
    cdef float[:, ::1] out = shrunk
    with nogil:
        for i in range(n):
            for lag in range(min(<Py_ssize_t>room[i], n - 1 - i)):
                distance = min(max(position[i + lag + 1] - position[i], 0), furthest)
                own = band[i, lag] if band[i, lag] == band[i, lag] else 0
                out[i, lag] = <float>min(share * own + offset[distance, lag], 1)
    return shrunk


def pair_sums(const float[:, ::1] band, const unsigned char[::1] room, const double[::1] scale):
    """For each CpG, sums over its neighbours, of which the outer ones fill half of the band.

    They are: the covariances, the products of the scales, the outer correlations, and their number.
    """
    cdef Py_ssize_t n = band.shape[0], i, lag
    sums = np.zeros((n, 4))
    cdef double[:, ::1] out = sums
    with nogil:
        for i in range(n):
            for lag in range(min(<Py_ssize_t>room[i], n - 1 - i)):
                out[i, 0] += scale[i] * scale[i + lag + 1] * band[i, lag]
                out[i, 1] += scale[i] * scale[i + lag + 1]
                if 2 * lag >= band.shape[1]:
                    out[i, 2] += band[i, lag]
                    out[i, 3] += 1
    return sums


cdef inline double chi_squared(
    double total, double size, double variance, double df, double n_dimensions
) noexcept nogil:
    """The chi-squared statistic of a sum of ``size`` statistics, whose variance is an estimate.

    The estimate is the more exact the nearer the CpGs are to a correlation of 1, at which the
    statistic is that of their mean. The F statistic is converted as by Bartlett.
    """
    cdef double apart = fmax(1 - variance / (size * size), 1e-3)
    df *= fmax(size - 1, 1) / (size * apart * apart)
    return fmax(
        (df + n_dimensions / 2 - 1) * log1p(total * total / (variance * df)),
        total * total / (size * size),
    )


def chi_squares(
    const double[::1] total,
    const double[::1] size,
    const double[::1] variance,
    double df,
    Py_ssize_t n_dimensions,
):
    statistics = np.empty(total.shape[0])
    cdef double[::1] out = statistics
    cdef Py_ssize_t i
    for i in range(total.shape[0]):
        out[i] = chi_squared(total[i], size[i], variance[i], df, n_dimensions)
    return statistics


cdef inline double log_tail(double statistic, const double[::1] table) noexcept nogil:
    """From a table at the whole numbers and their tenths. Beyond it, the slope is -1/2."""
    cdef double place = 10 * statistic
    cdef Py_ssize_t last = table.shape[0] - 1, below
    if not place < last:
        return table[last] - (place - last) / 20
    below = <Py_ssize_t>place
    return table[below] + (place - below) * (table[below + 1] - table[below])


cdef inline double log_add(double a, double b) noexcept nogil:
    return fmax(a, b) + log1p(exp(-fabs(a - b)))


def promising(const double[:, ::1] z, const unsigned char[::1] room, double least):
    """The places of the clusters that have a run whose squared sum is ``least`` times its size."""
    cdef Py_ssize_t n = z.shape[0], d = z.shape[1], i, lag, axis, first = 0, n_places = 0
    cdef double[:, ::1] sums = np.cumsum(np.vstack([np.zeros(d), z]), axis=0)
    places = np.empty(n, np.intp)
    cdef Py_ssize_t[::1] out = places
    cdef double squares
    cdef bint found = False
    with nogil:
        for i in range(n):
            for lag in range(0 if found else min(<Py_ssize_t>room[i], n - 1 - i)):
                squares = 0
                for axis in range(d):
                    squares += (sums[i + lag + 2, axis] - sums[i, axis]) ** 2
                found |= squares >= least * (lag + 2)
            if room[i] == 0 or i == n - 1:
                for lag in range(first if found else i + 1, i + 1):
                    out[n_places] = lag
                    n_places += 1
                first, found = i + 1, False
    return places[:n_places]


def scan(
    const double[:, ::1] z,
    const double[::1] margin,
    const unsigned char[::1] room,
    const float[:, ::1] band,
    double df,
    const double[::1] log_tails,
    double counted,
    double penalty,
):
    """The best runs that do not overlap: their first places, their stops, and their evidence.

    They have the largest sum of chi-squared statistics, less a ``penalty`` for each. Every run
    with a statistic of at least ``counted`` adds the inverse of its p-value to the strongest one
    that it overlaps. The evidence has the logarithms of those sums, for runs of 2 CpGs, of 3, and
    so on.
    """
    cdef Py_ssize_t n = z.shape[0], d = z.shape[1], width = band.shape[1]
    cdef Py_ssize_t i, j, lag, axis, reach, strongest, n_chosen = 0
    cdef double[::1] length = np.linalg.norm(z, axis=1), total = np.empty(d)
    # Of the runs from the CpG that was last visited, by their number of further CpGs.
    cdef double[::1] variances = np.ones(width + 1), later = np.ones(width + 1)
    cdef double[:, ::1] statistics = np.zeros((n, width))
    cdef double[::1] gain = np.zeros(n + 1), strength = np.empty(n)
    cdef Py_ssize_t[::1] sizes = np.zeros(n, np.intp), owner = np.full(n, -1, np.intp)
    chosen = np.empty((2, n), np.intp)
    cdef Py_ssize_t[:, ::1] ends = chosen
    cdef double with_first, top, second, margins, squares, size, variance, net, statistic
    with nogil:
        for i in range(n - 1, -1, -1):
            gain[i], reach = gain[i + 1], min(<Py_ssize_t>room[i], n - 1 - i)
            with_first, top, second, margins = 0, length[i], 0, margin[i]
            for lag in range(reach):
                later[lag] = variances[lag]
            for axis in range(d):
                total[axis] = z[i, axis]
            for lag in range(reach):
                j, size, squares = i + lag + 1, lag + 2, 0
                with_first += band[i, lag]
                variances[lag + 1] = later[lag] + 1 + 2 * with_first
                margins += margin[j]
                second, top = max(second, min(top, length[j])), max(top, length[j])
                for axis in range(d):
                    total[axis] += z[j, axis]
                    squares += total[axis] * total[axis]
                # Neighbours are not negatively correlated but by chance.
                variance = max(variances[lag + 1], size)
                if squares < counted * variance:
                    continue
                net = sqrt(squares) - margins - max(top - second - LARGEST_LEAD, 0)
                statistic = chi_squared(max(net, 0), size, variance, df, d)
                statistics[i, lag] = statistic
                if statistic - penalty + gain[j + 1] > gain[i]:
                    gain[i], sizes[i] = statistic - penalty + gain[j + 1], lag + 2
        i = 0
        while i < n:
            if sizes[i]:
                ends[0, n_chosen], ends[1, n_chosen] = i, i + sizes[i]
                strength[n_chosen] = statistics[i, sizes[i] - 2]
                for j in range(i, i + sizes[i]):
                    owner[j] = n_chosen
                n_chosen += 1
            i += max(sizes[i], 1)
    log_sums = np.full((n_chosen, width), -INFINITY)
    cdef double[:, ::1] evidence = log_sums
    with nogil:
        for i in range(n):
            strongest, reach = owner[i], min(<Py_ssize_t>room[i], n - 1 - i)
            for lag in range(reach):
                j = owner[i + lag + 1]
                if j >= 0 and (strongest < 0 or strength[j] > strength[strongest]):
                    strongest = j
                if strongest >= 0 and statistics[i, lag] >= counted:
                    evidence[strongest, lag] = log_add(
                        evidence[strongest, lag], -log_tail(statistics[i, lag], log_tails)
                    )
    return chosen[0, :n_chosen].copy(), chosen[1, :n_chosen].copy(), log_sums


cdef inline double agreement(
    const double[:, :, ::1] sums, Py_ssize_t a, Py_ssize_t b, Py_ssize_t c, Py_ssize_t d
) noexcept nogil:
    """The product of the summed statistics from run a to run b, and of those from c to d."""
    cdef double product = 0
    cdef Py_ssize_t axis
    for axis in range(sums.shape[2]):
        product += (sums[b, 1, axis] - sums[a, 0, axis]) * (sums[d, 1, axis] - sums[c, 0, axis])
    return product


cdef inline bint are_one_level(
    const Py_ssize_t[:, ::1] places,
    const double[:, :, ::1] sums,
    Py_ssize_t a,
    Py_ssize_t b,
    Py_ssize_t c,
    Py_ssize_t d,
) noexcept nogil:
    """Whether all else from run a to run d is nearer to the larger region's mean than to 0.

    The regions reach from a to b, and from c to d.
    """
    cdef Py_ssize_t first = a, last = b, size
    if places[d, 1] - places[c, 0] > places[b, 1] - places[a, 0]:
        first, last = c, d
    size = places[last, 1] - places[first, 0]
    cdef double own = agreement(sums, first, last, first, last)
    cdef double with_rest = agreement(sums, first, last, a, d) - own
    return 2 * with_rest * size >= own * (places[d, 1] - places[a, 0] - size)


def join(
    const Py_ssize_t[:, ::1] places,
    const long long[:, ::1] positions,
    const double[:, :, ::1] sums,
    const Py_ssize_t[::1] chromosome,
    const unsigned char[::1] is_clear,
    Py_ssize_t few,
    long long near,
    long long furthest,
):
    """The first run of each region. For each run, at its start and at its stop, the arguments give
    the place, the position, and the sum of the statistics of all earlier CpGs.

    Two regions of one direction are joined if at most a ``few`` CpGs lie between them, or if they
    `are_one_level`. They must be ``near`` in bases, or nearer than the longer is long and than
    ``furthest``. They take in the regions between them, but no clear one of the other direction.
    """
    cdef Py_ssize_t n = places.shape[0], top = -1, left, a, b, c, d
    firsts = np.empty(n, np.intp)
    cdef Py_ssize_t[::1] first = firsts
    cdef Py_ssize_t[::1] n_clear = np.append(0, np.cumsum(is_clear, dtype=np.intp))
    cdef long long gap, longer
    with nogil:
        for d in range(n):
            top += 1
            first[top], left = d, top - 1
            while left >= max(top - LOOK_BACK, 0):
                a, b, c = first[left], first[left + 1] - 1, first[top]
                gap = positions[c, 0] - positions[b, 1]
                if chromosome[a] != chromosome[d] or gap > furthest:
                    break
                longer = max(positions[b, 1] - positions[a, 0], positions[d, 1] - positions[c, 0])
                if agreement(sums, a, b, c, d) <= 0:
                    if n_clear[b + 1] > n_clear[a]:
                        break
                elif gap <= max(near, longer) and (
                    places[c, 0] - places[b, 1] <= few or are_one_level(places, sums, a, b, c, d)
                ):
                    top = left
                left -= 1
    return firsts[: top + 1]
