# The loops of leaf_loops.c under one name for both precisions.

from cython cimport floating


cdef extern from "leaf_loops.h" nogil:
    enum: LANES, N_ROTATIONS
    float dot_f32(const float*, const float*, Py_ssize_t)
    double dot_f64(const double*, const double*, Py_ssize_t)
    float weighted_dot_f32(const float*, const float*, const float*, Py_ssize_t)
    double weighted_dot_f64(const double*, const double*, const double*, Py_ssize_t)
    float model_slope_f32(const float*, const float*, const float*, const float*, Py_ssize_t)
    double model_slope_f64(const double*, const double*, const double*, const double*, Py_ssize_t)
    void axpy_f32(float, const float*, float*, Py_ssize_t)
    void axpy_f64(double, const double*, double*, Py_ssize_t)
    void row_dots_f32(const float*, Py_ssize_t, const float*, Py_ssize_t, float*)
    void row_dots_f64(const double*, Py_ssize_t, const double*, Py_ssize_t, double*)
    void store_scaled_f32(double, const double*, float*, Py_ssize_t)
    void store_scaled_f64(double, const double*, double*, Py_ssize_t)
    void shift_and_scale(const float*, float, const float*, float, float*, Py_ssize_t)
    void project_out(const float*, Py_ssize_t, float*, Py_ssize_t, double*)
    void take_shifted(const float*, const Py_ssize_t*, float, const float*, float*, Py_ssize_t)
    void weighted_sum(float, const float*, float, const float*, float*, Py_ssize_t)
    float absolute_sum(const float*, Py_ssize_t)
    void keep_strongest(const float*, const float*, int, float*, int*, Py_ssize_t)
    void keep_rotated(const float*, const float*, Py_ssize_t, const float*, float*)
    int clip(float*, float, Py_ssize_t)
    void spread_lanes(const int*, const int*, const float*, Py_ssize_t, const float*, float*)
    void logistic_moments(const float*, const float*, Py_ssize_t, float, float, float*)


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + LANES - 1) // LANES * LANES


cdef inline floating dot(const floating* x, const floating* y, Py_ssize_t n) noexcept nogil:
    if floating is float:
        return dot_f32(x, y, n)
    else:
        return dot_f64(x, y, n)


cdef inline floating weighted_dot(
    const floating* x, const floating* w, const floating* y, Py_ssize_t n
) noexcept nogil:
    # x @ (w * y)
    if floating is float:
        return weighted_dot_f32(x, w, y, n)
    else:
        return weighted_dot_f64(x, w, y, n)


cdef inline floating model_slope(
    const floating* x, const floating* r, const floating* w, const floating* step, Py_ssize_t n
) noexcept nogil:
    # x @ (r - w * step)
    if floating is float:
        return model_slope_f32(x, r, w, step, n)
    else:
        return model_slope_f64(x, r, w, step, n)


cdef inline void axpy(double a, const floating* x, floating* y, Py_ssize_t n) noexcept nogil:
    # y += a * x
    if floating is float:
        axpy_f32(<float>a, x, y, n)
    else:
        axpy_f64(a, x, y, n)


cdef inline void row_dots(
    const floating* rows, Py_ssize_t n_rows, const floating* y, Py_ssize_t n, floating* out
) noexcept nogil:
    # out = rows @ y
    if floating is float:
        row_dots_f32(rows, n_rows, y, n, out)
    else:
        row_dots_f64(rows, n_rows, y, n, out)


cdef inline void store_scaled(double a, const double* x, floating* y, Py_ssize_t n) noexcept nogil:
    # y = a * x
    if floating is float:
        store_scaled_f32(a, x, y, n)
    else:
        store_scaled_f64(a, x, y, n)
