#include "screening_loops.h"

#include <math.h>
#include <string.h>

#include "dispatch.h"

DISPATCHED Rounding round_row(const float *__restrict row, ptrdiff_t width, int largest,
                              int8_t *__restrict out) {
    /* Sizes compare as their bits do, and only sums and maxima of integers vectorize. */
    enum { FINE = 128 }; /* parts of a step in which the errors are counted */
    int32_t top = 0, total = 0, squares = 0;
    for (ptrdiff_t i = 0; i < width; i++) {
        int32_t bits;
        memcpy(&bits, row + i, sizeof bits);
        bits &= INT32_MAX;
        top = bits > top ? bits : top;
    }
    float peak;
    memcpy(&peak, &top, sizeof peak);
    float step = (peak + 1e-20f) / largest, factor = FINE / step;
    for (ptrdiff_t i = 0; i < width; i++) {
        int32_t fine = (int32_t)(row[i] * factor + (128.5f * FINE + 0.5f)); /* positive */
        int32_t whole = (fine >> 7) - 128, rest = (fine & (FINE - 1)) - FINE / 2;
        out[i] = (int8_t)whole;
        total += whole;
        squares += rest * rest;
    }
    /* Counting in parts moves each error by up to half of one. */
    return (Rounding){step, (sqrtf(squares) + 0.51f * sqrtf(width)) * step / FINE, total};
}

DISPATCHED void insert_site(float *__restrict sizes, int *__restrict sites, ptrdiff_t depth,
                            float size, int site) {
    /* Without branches, which makes it several times as fast as a heap at the usual depths. */
    ptrdiff_t last = depth - 1;
    for (ptrdiff_t i = 0; i < last; i++) {
        float own = sizes[i], next = sizes[i + 1];
        int own_site = sites[i], next_site = sites[i + 1];
        own_site = size > own ? site : own_site, own = size > own ? size : own;
        sites[i] = size > next ? next_site : own_site;
        sizes[i] = size > next ? next : own;
    }
    sites[last] = size > sizes[last] ? site : sites[last];
    sizes[last] = size > sizes[last] ? size : sizes[last];
}

#ifdef NETEWAS_CLONES
#include <immintrin.h>

#define UNROLLED _Pragma("GCC unroll 12")

/* The sums of ROWS sites with two vectors of genes fill most of the registers. */
#define DEFINE_FILTER(name, isa, bits, ROWS, LARGEST, multiply_add, exceeds)                     \
    __attribute__((target(isa))) static void run_##name(                                         \
        const uint8_t *panel, const float *steps, const float *limits, const int8_t *sites,      \
        const Rounding *roundings, ptrdiff_t width, uint32_t *masks) {                           \
        typedef int32_t ints __attribute__((vector_size(bits / 8)));                             \
        typedef __m##bits##i vector;                                                             \
        enum { STEP = bits / 32 };                                                               \
        memset(masks, 0, TILE_SITES * sizeof *masks);                                            \
        for (int first = 0; first < TILE_SITES; first += ROWS)                                   \
            for (int g = 0; g < PANEL_GENES; g += 2 * STEP) {                                    \
                const Rounding *own = roundings + first;                                         \
                ints sums[ROWS][2];                                                              \
                UNROLLED for (int s = 0; s < ROWS; s++)                                          \
                    sums[s][0] = sums[s][1] = (ints){0} - (LARGEST + 1) * own[s].total;          \
                for (ptrdiff_t i = 0; i < width; i += 4) {                                       \
                    const __m##bits##i_u *genes = (const void *)(panel + i * PANEL_GENES + 4 * g); \
                    vector low = genes[0], high = genes[1];                                      \
                    UNROLLED for (int s = 0; s < ROWS; s++) {                                    \
                        int32_t four;                                                            \
                        memcpy(&four, sites + (first + s) * width + i, sizeof four);             \
                        vector site = _mm##bits##_set1_epi32(four);                              \
                        sums[s][0] = multiply_add(sums[s][0], low, site);                        \
                        sums[s][1] = multiply_add(sums[s][1], high, site);                       \
                    }                                                                            \
                }                                                                                \
                const __m##bits##_u *step = (const void *)(steps + g);                           \
                const __m##bits##_u *limit = (const void *)(limits + g);                         \
                UNROLLED for (int s = 0; s < ROWS; s++) UNROLLED for (int h = 0; h < 2; h++) {   \
                    vector size = _mm##bits##_abs_epi32((vector)sums[s][h]);                     \
                    __m##bits most = _mm##bits##_cvtepi32_ps(size) * step[h] * own[s].step;      \
                    masks[first + s] |= (uint32_t)exceeds(most + own[s].error, limit[h])         \
                                        << (g + h * STEP);                                       \
                }                                                                                \
            }                                                                                    \
    }                                                                                            \
    static const Filter name = {run_##name, LARGEST};

#define ADD_256(sum, a, b) \
    (sum + (ints)_mm256_madd_epi16(_mm256_maddubs_epi16(a, b), _mm256_set1_epi16(1)))
#define ADD_512(sum, a, b) ((ints)_mm512_dpbusd_epi32((vector)sum, a, b))
#define EXCEEDS_256(a, b) _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GT_OQ))
#define EXCEEDS_512(a, b) _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ)

/* AVX2 adds two products in 16 bits, which leaves the genes 7. */
DEFINE_FILTER(filter_avx2, "avx2", 256, 4, 63, ADD_256, EXCEEDS_256)
DEFINE_FILTER(filter_avx512, "avx512f,avx512vnni", 512, 12, 127, ADD_512, EXCEEDS_512)

Filter tile_filter(void) {
    if (__builtin_cpu_supports("avx512vnni")) return filter_avx512;
    return __builtin_cpu_supports("avx2") ? filter_avx2 : (Filter){NULL, 0};
}
#else
Filter tile_filter(void) { return (Filter){NULL, 0}; }
#endif
