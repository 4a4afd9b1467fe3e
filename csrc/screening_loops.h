/* Products of 8-bit integers, of which x86 does up to four times as many in a cycle as of floats. */
#ifndef NETEWAS_SCREENING_LOOPS_H
#define NETEWAS_SCREENING_LOOPS_H

#include <stddef.h>
#include <stdint.h>

#define PANEL_GENES 32
#define TILE_SITES 12

/* A row is `step` times its integers, whose sum is `total`, and a rest of length `error`. */
typedef struct {
    float step, error;
    int32_t total;
} Rounding;

/* Sets bit g of masks[s], for TILE_SITES rows of `width`, where
 *
 *     |sites[s] @ gene g| * roundings[s].step * steps[g] + roundings[s].error > limits[g]
 *
 * The panel is laid out as (width / 4) x PANEL_GENES x 4. Its integers are raised by the filter's
 * `largest` + 1, since the instructions multiply unsigned bytes with signed ones.
 */
typedef void (*TileFilter)(const uint8_t *panel, const float *steps, const float *limits,
                           const int8_t *sites, const Rounding *roundings, ptrdiff_t width,
                           uint32_t *masks);

typedef struct {
    TileFilter run;
    int largest; /* of the genes' integers */
} Filter;

/* The fastest one for this processor. `run` is NULL if it has none. */
Filter tile_filter(void);

/* Writes a padded row as integers from -largest to largest. */
Rounding round_row(const float *row, ptrdiff_t width, int largest, int8_t *out);

/* Puts a site in its place among `depth` rising sizes, and drops the smallest. */
void insert_site(float *sizes, int *sites, ptrdiff_t depth, float size, int site);

#endif
