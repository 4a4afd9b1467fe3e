#include "leaf_loops.h"

#include <math.h>

#include "dispatch.h"

#define AT(x) (*(const pack *)((x) + i))

/* total = the sum of `term` over 0 <= i < n. Two accumulators hide the latency of an addition. */
#define SUM(real, suffix, total, term)                                                           \
    typedef pack_##suffix pack;                                                                  \
    pack even = {0}, odd = {0};                                                                  \
    for (ptrdiff_t i = 0; i < n;) {                                                              \
        even += (term);                                                                          \
        i += sizeof(pack) / sizeof(real);                                                        \
        odd += (term);                                                                           \
        i += sizeof(pack) / sizeof(real);                                                        \
    }                                                                                            \
    even += odd;                                                                                 \
    real total = TOTAL_##suffix(even)

#define DEFINE_LOOPS(real, suffix)                                                               \
    DISPATCHED real dot_##suffix(const real *x, const real *y, ptrdiff_t n) {                    \
        SUM(real, suffix, total, AT(x) * AT(y));                                                 \
        return total;                                                                            \
    }                                                                                            \
    DISPATCHED real weighted_dot_##suffix(const real *x, const real *w, const real *y,           \
                                          ptrdiff_t n) {                                         \
        SUM(real, suffix, total, AT(x) * AT(w) * AT(y));                                         \
        return total;                                                                            \
    }                                                                                            \
    DISPATCHED real model_slope_##suffix(const real *x, const real *r, const real *w,            \
                                         const real *step, ptrdiff_t n) {                        \
        SUM(real, suffix, total, AT(x) * (AT(r) - AT(w) * AT(step)));                            \
        return total;                                                                            \
    }                                                                                            \
    DISPATCHED void axpy_##suffix(real a, const real *x, real *y, ptrdiff_t n) {                 \
        typedef pack_##suffix pack;                                                              \
        for (ptrdiff_t i = 0; i < n; i += sizeof(pack) / sizeof(real))                           \
            *(pack *)(y + i) += a * AT(x);                                                       \
    }                                                                                            \
    DISPATCHED void row_dots_##suffix(const real *rows, ptrdiff_t n_rows, const real *y,         \
                                      ptrdiff_t n, real *out) {                                  \
        for (ptrdiff_t j = 0; j < n_rows; j++) {                                                 \
            SUM(real, suffix, total, AT(rows + j * n) * AT(y));                                  \
            out[j] = total;                                                                      \
        }                                                                                        \
    }                                                                                            \
    DISPATCHED void store_scaled_##suffix(double a, const double *__restrict x,                  \
                                          real *__restrict y, ptrdiff_t n) {                     \
        for (ptrdiff_t i = 0; i < n; i++) y[i] = (real)(a * x[i]);                               \
    }

DEFINE_LOOPS(float, f32)
DEFINE_LOOPS(double, f64)

DISPATCHED void shift_and_scale(const float *x, float shift, const float *scale, float factor,
                                float *y, ptrdiff_t n) {
    if (scale)
        for (ptrdiff_t i = 0; i < n; i++) y[i] = (x[i] - shift) * scale[i] * factor;
    else
        for (ptrdiff_t i = 0; i < n; i++) y[i] = (x[i] - shift) * factor;
}

DISPATCHED void weighted_sum(float a, const float *x, float b, const float *y, float *out,
                             ptrdiff_t n) {
    typedef pack_f32 pack;
    for (ptrdiff_t i = 0; i < n; i += sizeof(pack) / sizeof(float))
        *(pack *)(out + i) = a * AT(x) + b * AT(y);
}

DISPATCHED void take_shifted(const float *__restrict x, const ptrdiff_t *__restrict places,
                             float shift, const float *__restrict scale, float *__restrict y,
                             ptrdiff_t n) {
    ptrdiff_t i = 0;
    for (; i + 4 <= n; i += 4) { /* gcc makes vectors of these, but not of the plain loop */
        float taken[4];
        UNROLL(4) for (int k = 0; k < 4; k++) taken[k] = x[places[i + k]];
        UNROLL(4) for (int k = 0; k < 4; k++) y[i + k] = (taken[k] - shift) * scale[i + k];
    }
    for (; i < n; i++) y[i] = (x[places[i]] - shift) * scale[i];
}

/* The rows share a pass over x, so that their sums do not wait for one another. With a constant k,
 * the loops over them unroll and the sums stay in registers. */
static INLINED void project_group(const float *rows, const int k, float *x, ptrdiff_t n,
                                  double *coef) {
    typedef pack_f32 pack;
    const ptrdiff_t step = sizeof(pack) / sizeof(float);
    pack sums[8] = {0};
    float along[8];
    for (ptrdiff_t i = 0; i < n; i += step)
        for (int r = 0; r < k; r++) sums[r] += AT(x) * AT(rows + r * n);
    for (int r = 0; r < k; r++) along[r] = TOTAL_f32(sums[r]);
    for (int r = 0; coef && r < k; r++) coef[r] = along[r];
    for (ptrdiff_t i = 0; i < n; i += step) {
        pack fitted = along[0] * AT(rows);
        for (int r = 1; r < k; r++) fitted += along[r] * AT(rows + r * n);
        *(pack *)(x + i) -= fitted;
    }
}

DISPATCHED void project_out(const float *rows, ptrdiff_t k, float *x, ptrdiff_t n, double *coef) {
#define GROUP(size) case size: project_group(rows + first * n, size, x, n, coef ? coef + first : 0); break
    for (ptrdiff_t first = 0; first < k; first += 8) {
        switch (k - first < 8 ? k - first : 8) {
            GROUP(1); GROUP(2); GROUP(3); GROUP(4); GROUP(5); GROUP(6); GROUP(7); GROUP(8);
        }
    }
}

DISPATCHED float absolute_sum(const float *x, ptrdiff_t n) {
    float lanes[LANES] = {0};
    for (ptrdiff_t i = 0; i < n; i += LANES)
        for (int k = 0; k < LANES; k++) lanes[k] += fabsf(x[i + k]);
    return SUM_OF_8(lanes) + SUM_OF_8((lanes + 8));
}

DISPATCHED void keep_strongest(const float *__restrict x, const float *__restrict squares,
                               int place, float *__restrict best, int *__restrict places,
                               ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) {
        float value = fabsf(x[i]) * x[i] / (squares[i] + 1e-30f), old = best[i];
        int stronger = fabsf(value) > fabsf(old), old_place = places[i];
        best[i] = stronger ? value : old;
        places[i] = stronger ? place : old_place;
    }
}

/* One of the nine steps of the transform. In Pease's order they are all alike, and vectorize. */
static INLINED void butterflies(const float *__restrict x, float *__restrict y) {
    for (int i = 0; i < N_ROTATIONS / 2; i++) {
        y[i] = x[2 * i] + x[2 * i + 1];
        y[i + N_ROTATIONS / 2] = x[2 * i] - x[2 * i + 1];
    }
}

DISPATCHED void keep_rotated(const float *__restrict x, const float *__restrict signs, ptrdiff_t n,
                             const float *__restrict spectrum, float *__restrict best) {
    _Alignas(64) float u[N_ROTATIONS] = {0}, v[N_ROTATIONS];
    for (; n > 0; n -= N_ROTATIONS, x += N_ROTATIONS, signs += N_ROTATIONS)
        for (int i = 0; i < (n < N_ROTATIONS ? n : N_ROTATIONS); i++) u[i] += signs[i] * x[i];
    for (int step = 0; step < 9; step++) { /* both transforms, two steps at a time */
        butterflies(u, v);
        for (int i = 0; step == 4 && i < N_ROTATIONS; i++) v[i] *= spectrum[i];
        butterflies(v, u);
    }
    for (int i = 0; i < N_ROTATIONS; i++) {
        float value = u[i] * u[i];
        best[i] = value > best[i] ? value : best[i];
    }
}

DISPATCHED int clip(float *x, float limit, ptrdiff_t n) {
    int n_clipped = 0;
    for (ptrdiff_t i = 0; i < n; i++) {
        float value = x[i] < limit ? x[i] : limit;
        n_clipped += fabsf(x[i]) > limit;
        x[i] = value > -limit ? value : -limit;
    }
    return n_clipped;
}

DISPATCHED void spread_lanes(const int *indptr, const int *indices, const float *weights,
                             ptrdiff_t n_rows, const float *x, float *out) {
    enum { PACKS = LANES * sizeof(float) / sizeof(pack_f32) };
    for (ptrdiff_t j = 0; j < n_rows; j++) {
        pack_f32 total[PACKS] = {0};
        for (int e = indptr[j]; e < indptr[j + 1]; e++) {
            const pack_f32 *row = (const pack_f32 *)(x + (ptrdiff_t)indices[e] * LANES);
            for (int k = 0; k < PACKS; k++) total[k] += weights[e] * row[k];
        }
        for (int k = 0; k < PACKS; k++) ((pack_f32 *)(out + j * LANES))[k] = total[k];
    }
}

DISPATCHED void logistic_moments(const float *x, const float *mask, ptrdiff_t n, float a, float b,
                                 float *sums) {
    float lanes[5][LANES] = {{0}};
    for (ptrdiff_t i = 0; i < n; i += LANES) {
        for (int k = 0; k < LANES; k++) {
            /* libm's exp does not vectorize. This is exp(|eta| / 32) by its series, to the 32nd. */
            float value = x[i + k], eta = a + b * value;
            float u = (fabsf(eta) < 16 ? fabsf(eta) : 16) / 32;
            float e = 1 + u * (1 + u * (1 / 2.f + u * (1 / 6.f + u * (1 / 24.f + u / 120.f))));
            e *= e, e *= e, e *= e, e *= e, e *= e;
            float h = copysignf((e - 1) / (e + 1), eta) * mask[i + k], w = mask[i + k] - h * h;
            lanes[0][k] += h;
            lanes[1][k] += h * value;
            lanes[2][k] += w;
            lanes[3][k] += w * value;
            lanes[4][k] += w * value * value;
        }
    }
    for (int m = 0; m < 5; m++) {
        const float *v = lanes[m];
        sums[m] = SUM_OF_8(v) + SUM_OF_8((v + 8));
    }
}
