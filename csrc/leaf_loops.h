/* The innermost loops, compiled once for each instruction set.
 *
 * Every length n is a multiple of LANES: callers pad their rows with zeros.
 */
#ifndef NETEWAS_LEAF_LOOPS_H
#define NETEWAS_LEAF_LOOPS_H

#include <stddef.h>

#define LANES 16

#define DECLARE_LOOPS(real, suffix)                                                              \
    real dot_##suffix(const real *x, const real *y, ptrdiff_t n);                                \
    real weighted_dot_##suffix(const real *x, const real *w, const real *y, ptrdiff_t n);        \
    real model_slope_##suffix(const real *x, const real *r, const real *w, const real *step,     \
                              ptrdiff_t n);                                                      \
    void axpy_##suffix(real a, const real *x, real *y, ptrdiff_t n);                             \
    void row_dots_##suffix(const real *rows, ptrdiff_t n_rows, const real *y, ptrdiff_t n,       \
                           real *out);                                                           \
    void store_scaled_##suffix(double a, const double *x, real *y, ptrdiff_t n);

DECLARE_LOOPS(float, f32)
DECLARE_LOOPS(double, f64)

/* y = (x - shift) * scale * factor, for any n. `scale` may be NULL, and y may be x. */
void shift_and_scale(const float *x, float shift, const float *scale, float factor, float *y,
                     ptrdiff_t n);

/* out = a x + b y */
void weighted_sum(float a, const float *x, float b, const float *y, float *out, ptrdiff_t n);

/* y = (x[places] - shift) * scale, for any n. */
void take_shifted(const float *x, const ptrdiff_t *places, float shift, const float *scale,
                  float *y, ptrdiff_t n);

/* Takes from x its parts along k orthonormal rows, and stores their sizes in `coef` unless NULL. */
void project_out(const float *rows, ptrdiff_t k, float *x, ptrdiff_t n, double *coef);

float absolute_sum(const float *x, ptrdiff_t n);

/* Clips x to [-limit, limit] in place, and returns how many values that changed. */
int clip(float *x, float limit, ptrdiff_t n);

/* Where |x| x / squares is larger in size than `best`, stores it there, and `place` in `places`.
 * For any n. */
void keep_strongest(const float *x, const float *squares, int place, float *best, int *places,
                    ptrdiff_t n);

/* Raises `best` to (H (spectrum * H u))^2, where H is Sylvester's Hadamard matrix of order
 * N_ROTATIONS, and u sums signs * x over the places that are equal modulo that order. For any n. */
#define N_ROTATIONS 512
void keep_rotated(const float *x, const float *signs, ptrdiff_t n, const float *spectrum,
                  float *best);

/* out = A @ x for a CSR matrix A and rows of LANES numbers. */
void spread_lanes(const int *indptr, const int *indices, const float *weights, ptrdiff_t n_rows,
                  const float *x, float *out);

/* With h = tanh((a + b x) / 2) and w = 1 - h^2: the sums of h, h x, w, w x and w x^2 under `mask`. */
void logistic_moments(const float *x, const float *mask, ptrdiff_t n, float a, float b, float *sums);

#endif
