/* The leaf loops that only the penalized solvers use. See leaf_loops.h. */
#ifndef NETEWAS_SOLVER_LOOPS_H
#define NETEWAS_SOLVER_LOOPS_H

#include "leaf_loops.h"

#ifdef __GNUC__
#define prefetch(address) __builtin_prefetch(address)
#define lowest_bit(mask) __builtin_ctz(mask)
#else
#define prefetch(address) ((void)0)
static inline int lowest_bit(unsigned mask) {
    int place = 0;
    while (!(mask >> place & 1)) place++;
    return place;
}
#endif

/* The threshold and the exponent for entries (alpha, u) and for rows (beta, v). */
typedef struct {
    double alpha, beta, u, v;
} Penalty;

/* A feature's slope is within norms * radius of share * gradient + l2 * graph_scale * pull. */
typedef struct {
    const double *coef, *pull;
    const float *graph_scale, *norms, *weights;
    float share, radius, l2, cutoff;
} Slopes;

/* The first five take any n, and read and write up to the next multiple of LANES. Those that list
 * places return their number. An entry is live if |coef| > floor.
 *
 * shrink_row     shrinks the entries and then their row, and returns 0 if nothing is left
 * load_row       out = products + share * coef at the live entries, and 0 elsewhere
 * list_stale     lists the live entries with travelled[genes] > valid_until
 * list_moved     lists the entries that differ by more than `smallest`, or in being zero
 * list_possible  lists the features that are nonzero, or whose slope may reach cutoff * weights
 * gram           out = rows[members] @ rows[members].T, as n rows padded to `stride`
 * gather         tile[k, i] = source[k * row_step + samples[i] * column_step], for n_rows rows
 */
#define DECLARE_SOLVER_LOOPS(real, suffix)                                                       \
    int shrink_row_##suffix(real *row, int n, const Penalty *penalty);                           \
    int list_stale_##suffix(const real *coef, real floor, const real *travelled,                 \
                            const int *genes, const real *valid_until, int n, int *places);      \
    void load_row_##suffix(const real *coef, real floor, const real *products, real share,       \
                           int n, real *out);                                                    \
    int list_moved_##suffix(const real *old, const real *now, real smallest, int n, int *places); \
    void gram_##suffix(const real *rows, const ptrdiff_t *members, int n, ptrdiff_t width,       \
                       real *out, ptrdiff_t stride);                                             \
    int list_possible_##suffix(const real *gradient, const Slopes *slopes, int n, int *places);  \
    void gather_##suffix(const real *source, ptrdiff_t row_step, ptrdiff_t column_step,          \
                         const ptrdiff_t *samples, ptrdiff_t n, int n_rows, double *tile);

DECLARE_SOLVER_LOOPS(float, f32)
DECLARE_SOLVER_LOOPS(double, f64)

/* Centres the first n values of each padded row, and gives their means and mean squares. */
void centre_rows(double *rows, int n_rows, ptrdiff_t n, double *means, double *squares);

/* values, older = values + reach * (values - older), values */
void extend_line(double *values, double *older, ptrdiff_t n, double reach);

#endif
