#include "solver_loops.h"

#include <math.h>
#include <string.h>

#include "dispatch.h"

#define EACH(k, n) UNROLL(4) for (int k = 0; k < n; k++)
/* Not unrolled, which would keep gcc from making it one vector operation. */
#define EACH_LANE(k) UNROLL(1) for (int k = 0; k < LANES; k++)
#define PADDED(n) (((n) + LANES - 1) / LANES * LANES)
#define AT(x) (*(const pack *)((x) + i))

/* Shrinks each entry by the factor 1 - `lost`, a function of ratio = min(threshold / size, 1). */
#define SHRINK_ENTRIES(real, f, lost)                                                            \
    for (int i = 0; i < n; i += LANES) {                                                         \
        real *x = row + i;                                                                       \
        for (int k = 0; k < LANES; k++) {                                                        \
            real size = fabs##f(x[k]), ratio = threshold / (size > threshold ? size : 1);        \
            real value = x[k] * (1 - (lost));                                                    \
            x[k] = ((size > threshold) & (k < n - i)) ? value : 0;                               \
            squares[k] += x[k] * x[k];                                                           \
        }                                                                                        \
    }

/* Lists the places j < n where `condition` holds. Masks keep the test itself free of branches. */
#define LIST_WHERE(condition)                                                                    \
    int n_listed = 0;                                                                            \
    for (ptrdiff_t i = 0; i < n; i += LANES) {                                                   \
        unsigned mask = 0;                                                                       \
        EACH_LANE(k) {                                                                           \
            ptrdiff_t j = i + k;                                                                 \
            mask |= (unsigned)(condition) << k;                                                  \
        }                                                                                        \
        if (n - i < LANES) mask &= (1u << (n - i)) - 1;                                          \
        for (; mask; mask &= mask - 1) places[n_listed++] = (int)i + lowest_bit(mask);           \
    }                                                                                            \
    return n_listed

#define DEFINE_SOLVER_LOOPS(real, suffix, f)                                                     \
    DISPATCHED int shrink_row_##suffix(real *row, int n, const Penalty *penalty) {               \
        real threshold = (real)penalty->alpha, squares[LANES] = {0};                             \
        if (penalty->u == 0.5) {                                                                 \
            SHRINK_ENTRIES(real, f, ratio * sqrt##f(ratio))                                      \
        } else if (penalty->u == 1) {                                                            \
            SHRINK_ENTRIES(real, f, ratio)                                                       \
        } else {                                                                                 \
            SHRINK_ENTRIES(real, f, size > threshold ? (real)pow(ratio, 2 - penalty->u) : 1)     \
        }                                                                                        \
        real norm = sqrt##f(SUM_OF_8(squares) + SUM_OF_8((squares + 8))), kept = 0;              \
        if (norm > penalty->beta) {                                                              \
            real ratio = (real)penalty->beta / norm;                                             \
            kept = 1 - (penalty->v == 0.5 ? ratio * sqrt##f(ratio)                               \
                                          : (real)pow(ratio, 2 - penalty->v));                   \
        }                                                                                        \
        for (int i = 0; i < n; i += LANES)                                                       \
            for (int k = 0; k < LANES; k++) (row + i)[k] *= kept;                                \
        return kept > 0;                                                                         \
    }                                                                                            \
    DISPATCHED int list_stale_##suffix(const real *coef, real floor, const real *travelled,      \
                                       const int *genes, const real *valid_until, int n,         \
                                       int *places) {                                            \
        LIST_WHERE((fabs##f(coef[j]) > floor) & (travelled[genes[j]] > valid_until[j]));         \
    }                                                                                            \
    DISPATCHED void load_row_##suffix(const real *__restrict coef, real floor,                   \
                                      const real *__restrict products, real share, int n,        \
                                      real *__restrict out) {                                    \
        for (ptrdiff_t i = 0; i < n; i += LANES)                                                 \
            EACH_LANE(k) {                                                                       \
                real value = products[i + k] + share * coef[i + k];                              \
                out[i + k] = fabs##f(coef[i + k]) > floor ? value : 0;                           \
            }                                                                                    \
    }                                                                                            \
    DISPATCHED int list_moved_##suffix(const real *old, const real *now, real smallest, int n,   \
                                       int *places) {                                            \
        LIST_WHERE((fabs##f(now[j] - old[j]) > smallest) | ((now[j] == 0) != (old[j] == 0)));    \
    }                                                                                            \
    DISPATCHED void gram_##suffix(const real *rows, const ptrdiff_t *members, int n,             \
                                  ptrdiff_t width, real *out, ptrdiff_t stride) {                \
        typedef pack_##suffix pack;                                                              \
        memset(out, 0, n * stride * sizeof(real));                                               \
        for (int a = 0; a < n; a += 4)                                                           \
            for (int b = 0; b < a + 4 && b < n; b += 3) { /* 12 sums fit in AVX2's registers */  \
                const real *x[4], *y[3];                                                         \
                pack sums[4][3];                                                                 \
                EACH(j, 4) x[j] = rows + members[a + j < n ? a + j : a] * width;                 \
                EACH(k, 3) y[k] = rows + members[b + k < n ? b + k : b] * width;                 \
                EACH(j, 4) EACH(k, 3) sums[j][k] = (pack){0};                                    \
                for (ptrdiff_t i = 0; i < width; i += sizeof(pack) / sizeof(real))               \
                    EACH(j, 4) EACH(k, 3) sums[j][k] += AT(x[j]) * AT(y[k]);                     \
                EACH(j, 4) EACH(k, 3) if (a + j < n && b + k < n)                                \
                    out[(a + j) * stride + b + k] = out[(b + k) * stride + a + j] =              \
                        TOTAL_##suffix(sums[j][k]);                                              \
            }                                                                                    \
    }                                                                                            \
    DISPATCHED int list_possible_##suffix(const real *gradient, const Slopes *slopes, int n,     \
                                          int *places) {                                         \
        const Slopes s = *slopes;                                                                \
        LIST_WHERE((s.coef[j] != 0) |                                                            \
                   (fabs##f(s.share * gradient[j] + s.l2 * s.graph_scale[j] * (real)s.pull[j]) + \
                        s.norms[j] * s.radius >= s.cutoff * s.weights[j]));                      \
    }                                                                                            \
    DISPATCHED void gather_##suffix(const real *source, ptrdiff_t row_step, ptrdiff_t column_step,\
                                    const ptrdiff_t *samples, ptrdiff_t n, int n_rows,           \
                                    double *__restrict tile) {                                   \
        ptrdiff_t width = PADDED(n), i = 0;                                                      \
        /* Four samples make one vector store. The inner loop follows the source's layout. */    \
        for (; row_step == 1 && i + 4 <= n; i += 4) {                                            \
            const real *x[4];                                                                    \
            EACH(j, 4) x[j] = source + samples[i + j] * column_step;                             \
            for (int k = 0; k < n_rows; k += 64 / sizeof(real))                                  \
                EACH(j, 4) prefetch(x[j] + n_rows + k); /* the next tile */                      \
            for (int k = 0; k < n_rows; k++) EACH(j, 4) tile[k * width + i + j] = x[j][k];       \
        }                                                                                        \
        for (int k = 0; k < n_rows; k++, source += row_step, tile += width) {                    \
            ptrdiff_t m = i;                                                                     \
            for (; column_step == 1 && m + 4 <= n; m += 4) {                                     \
                real values[4];                                                                  \
                EACH(j, 4) values[j] = source[samples[m + j]];                                   \
                EACH(j, 4) tile[m + j] = values[j];                                              \
            }                                                                                    \
            for (; m < n; m++) tile[m] = source[samples[m] * column_step];                       \
        }                                                                                        \
    }

DEFINE_SOLVER_LOOPS(float, f32, f)
DEFINE_SOLVER_LOOPS(double, f64, )

DISPATCHED void centre_rows(double *rows, int n_rows, ptrdiff_t n, double *means, double *squares) {
    typedef pack_f64 pack;
    enum { STEP = sizeof(pack) / sizeof(double), PACKS = LANES / STEP };
    ptrdiff_t width = PADDED(n);
    double ones[2][LANES]; /* 0 at the padding, which only the last LANES values have */
    for (int k = 0; k < LANES; k++) ones[0][k] = 1, ones[1][k] = width - LANES + k < n;
    /* Two passes over all rows, so that one row's sum need not wait for another's. */
    for (int pass = 0; pass < 2; pass++)
        for (int r = 0; r < n_rows; r++) {
            pack sums[PACKS] = {0}, *x = (pack *)(rows + r * width);
            double mean = pass ? means[r] : 0;
            for (ptrdiff_t i = LANES; i <= width; i += LANES, x += PACKS) {
                const pack *mask = (const pack *)ones[i == width];
                if (pass) EACH(k, PACKS) x[k] -= mean * mask[k], sums[k] += x[k] * x[k];
                else EACH(k, PACKS) sums[k] += x[k];
            }
            EACH(k, PACKS - 1) sums[0] += sums[k + 1];
            (pass ? squares : means)[r] = TOTAL_f64(sums[0]) / n;
        }
}

DISPATCHED void extend_line(double *__restrict values, double *__restrict older, ptrdiff_t n,
                            double reach) {
    for (ptrdiff_t i = 0; i < n; i++) {
        double value = values[i];
        values[i] = value + reach * (value - older[i]);
        older[i] = value;
    }
}
