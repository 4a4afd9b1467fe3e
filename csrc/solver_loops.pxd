# The loops of solver_loops.c under one name for both precisions.

from cython cimport floating


cdef extern from "solver_loops.h" nogil:
    ctypedef struct Penalty:
        double alpha, beta, u, v
    ctypedef struct Slopes:
        const double* coef
        const double* pull
        const float* graph_scale
        const float* norms
        const float* weights
        float share, radius, l2, cutoff
    bint shrink_row_f32(float*, int, const Penalty*)
    bint shrink_row_f64(double*, int, const Penalty*)
    int list_stale_f32(const float*, float, const float*, const int*, const float*, int, int*)
    int list_stale_f64(const double*, double, const double*, const int*, const double*, int, int*)
    void load_row_f32(const float*, float, const float*, float, int, float*)
    void load_row_f64(const double*, double, const double*, double, int, double*)
    int list_moved_f32(const float*, const float*, float, int, int*)
    int list_moved_f64(const double*, const double*, double, int, int*)
    void gram_f32(const float*, const Py_ssize_t*, int, Py_ssize_t, float*, Py_ssize_t)
    void gram_f64(const double*, const Py_ssize_t*, int, Py_ssize_t, double*, Py_ssize_t)
    int list_possible_f32(const float*, const Slopes*, int, int*)
    int list_possible_f64(const double*, const Slopes*, int, int*)
    void gather_f32(const float*, Py_ssize_t, Py_ssize_t, const Py_ssize_t*, Py_ssize_t, int, double*)
    void gather_f64(const double*, Py_ssize_t, Py_ssize_t, const Py_ssize_t*, Py_ssize_t, int, double*)
    void centre_rows(double*, int, Py_ssize_t, double*, double*)
    void extend_line(double*, double*, Py_ssize_t, double)
    void prefetch(const void*)
    int lowest_bit(unsigned)


cdef inline bint shrink_row(floating* row, Py_ssize_t n, const Penalty* penalty) noexcept nogil:
    if floating is float:
        return shrink_row_f32(row, <int>n, penalty)
    else:
        return shrink_row_f64(row, <int>n, penalty)


cdef inline int list_stale(
    const floating* coef, floating floor, const floating* travelled, const int* genes,
    const floating* valid_until, Py_ssize_t n, int* places,
) noexcept nogil:
    if floating is float:
        return list_stale_f32(coef, floor, travelled, genes, valid_until, <int>n, places)
    else:
        return list_stale_f64(coef, floor, travelled, genes, valid_until, <int>n, places)


cdef inline void load_row(
    const floating* coef, floating floor, const floating* products, floating share, Py_ssize_t n,
    floating* out,
) noexcept nogil:
    if floating is float:
        load_row_f32(coef, floor, products, share, <int>n, out)
    else:
        load_row_f64(coef, floor, products, share, <int>n, out)


cdef inline int list_moved(
    const floating* old, const floating* now, floating smallest, Py_ssize_t n, int* places
) noexcept nogil:
    if floating is float:
        return list_moved_f32(old, now, smallest, <int>n, places)
    else:
        return list_moved_f64(old, now, smallest, <int>n, places)


cdef inline void gram(
    const floating* rows, const Py_ssize_t* members, Py_ssize_t n, Py_ssize_t width, floating* out,
    Py_ssize_t stride,
) noexcept nogil:
    if floating is float:
        gram_f32(rows, members, <int>n, width, out, stride)
    else:
        gram_f64(rows, members, <int>n, width, out, stride)


cdef inline int list_possible(
    const floating* gradient, const Slopes* slopes, Py_ssize_t n, int* places
) noexcept nogil:
    if floating is float:
        return list_possible_f32(gradient, slopes, <int>n, places)
    else:
        return list_possible_f64(gradient, slopes, <int>n, places)


cdef inline void gather(
    const floating* source, Py_ssize_t row_step, Py_ssize_t column_step, const Py_ssize_t* samples,
    Py_ssize_t n, int n_rows, double* tile,
) noexcept nogil:
    if floating is float:
        gather_f32(source, row_step, column_step, samples, n, n_rows, tile)
    else:
        gather_f64(source, row_step, column_step, samples, n, n_rows, tile)
