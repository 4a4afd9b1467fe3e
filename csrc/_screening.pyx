"""Keep each gene's strongest sites in a rising list, as blocks of sites are offered."""

import numpy as np

from libc.math cimport INFINITY, fabsf, sqrtf
from libc.stdint cimport int8_t, int32_t, uint8_t, uint32_t

from leaf_loops cimport dot
from solver_loops cimport lowest_bit

cdef extern from "screening_loops.h" nogil:
    enum: PANEL_GENES, TILE_SITES
    ctypedef struct Rounding:
        float step, error
        int32_t total
    ctypedef struct Filter:
        void (*run)(
            const uint8_t*, const float*, const float*, const int8_t*, const Rounding*, Py_ssize_t,
            uint32_t*,
        ) noexcept nogil
        int largest
    Filter tile_filter()
    Rounding round_row(const float*, Py_ssize_t, int, int8_t*)
    void insert_site(float*, int*, Py_ssize_t, float, int)

#: Whether `RoundedGenes` runs on this processor.
HAS_FILTER = tile_filter().run != NULL
TILE = TILE_SITES

cdef enum:
    RUN = 32
    CACHE_LINE = 64
    BATCH = 48  # pairs that have passed the filter wait until they are this many


cdef struct Pair:
    int gene, site
    float size


cdef inline void offer(
    const float* products, Py_ssize_t n, int first_site, float* sizes, int* sites, Py_ssize_t depth
) noexcept nogil:
    cdef Py_ssize_t start = 0, j
    cdef int n_larger
    cdef float smallest
    while start < n:
        # Few products enter the list, and a count without branches is vectorized.
        n_larger, smallest = start + RUN > n, sizes[0]
        if not n_larger:
            for j in range(RUN):
                n_larger += fabsf(products[start + j]) > smallest
        if n_larger:
            for j in range(start, min(start + RUN, n)):
                if fabsf(products[j]) > sizes[0]:
                    insert_site(sizes, sites, depth, fabsf(products[j]), first_site + <int>j)
        start += RUN


def keep_strongest(
    const float[:, ::1] products, int first_site, float[:, ::1] sizes, int[:, ::1] sites
):
    """Offer a block of ``products``, genes × sites, to each gene's list of the largest sizes."""
    cdef Py_ssize_t g
    with nogil:
        for g in range(products.shape[0]):
            offer(
                &products[g, 0], products.shape[1], first_site, &sizes[g, 0], &sites[g, 0],
                sizes.shape[1],
            )


cdef class RoundedGenes:
    """Padded rows of genes, with integers whose products rule out most sites.

    If rounding moves a site x of length 1 by e, and a gene y by f, then by Cauchy-Schwarz it moves
    their product by at most |e| (|y| + |f|) + |f|.
    """

    cdef const float[:, ::1] genes
    cdef uint8_t[:, :, :, ::1] panels
    cdef float[::1] steps, errors
    cdef float longest  # the largest |y| + |f|

    def __init__(self, const float[:, ::1] genes):
        cdef Py_ssize_t width = genes.shape[1], n_panels = (len(genes) - 1) // PANEL_GENES + 1, g, i
        cdef Py_ssize_t size = n_panels * PANEL_GENES * width
        cdef uint8_t[::1] cells = np.zeros(size + CACHE_LINE, np.uint8)
        cdef Py_ssize_t first = -<size_t>&cells[0] % CACHE_LINE
        cdef int8_t[::1] row = np.empty(width, np.int8)
        cdef int largest = tile_filter().largest
        cdef uint8_t* place
        cdef Rounding found
        self.panels = cells.base[first : first + size].reshape(n_panels, -1, PANEL_GENES, 4)
        self.steps, self.errors = np.zeros((2, n_panels * PANEL_GENES), np.float32)
        self.genes, self.longest = genes, 0
        with nogil:
            for g in range(genes.shape[0]):
                found = round_row(&genes[g, 0], width, largest, &row[0])
                place = &self.panels[g // PANEL_GENES, 0, g % PANEL_GENES, 0]
                for i in range(width):
                    place[i // 4 * 4 * PANEL_GENES + i % 4] = row[i] + largest + 1
                self.steps[g], self.errors[g] = found.step, found.error + 1e-5  # single precision
                self.longest = max(
                    self.longest, sqrtf(dot(&genes[g, 0], &genes[g, 0], width)) + found.error
                )

    def keep_strongest(
        self,
        const float[:, ::1] block,
        int first_site,
        float[::1] floors,
        Py_ssize_t rank,
        float[:, ::1] sizes,
        int[:, ::1] sites,
    ):
        """`keep_strongest` of ``genes @ block.T``, for sites of length at most 1.

        It passes over the products that are no larger than a gene's ``rank``-th largest so far, and
        raises the gene's ``floors`` to the most that those can have been.
        """
        cdef Py_ssize_t n_sites = block.shape[0], n_tiles = (n_sites - 1) // TILE_SITES + 1
        cdef Py_ssize_t width = block.shape[1], depth = sizes.shape[1], edge = depth - rank
        cdef Py_ssize_t p, tile, k, s, g, first, n_own, m, n_larger, n_passed = 0
        cdef int8_t[:, ::1] rounded = np.zeros((n_tiles * TILE_SITES, width), np.int8)
        cdef float[:, ::1] storage = np.zeros((n_tiles * TILE_SITES, 3), np.float32)
        cdef Rounding* roundings = <Rounding*>&storage[0, 0]
        cdef Filter find = tile_filter()
        cdef float limits[PANEL_GENES]
        cdef uint32_t masks[TILE_SITES]
        cdef uint32_t rows
        cdef Pair pair
        cdef Pair passed[BATCH + PANEL_GENES * TILE_SITES]
        with nogil:
            for s in range(n_sites):
                roundings[s] = round_row(&block[s, 0], width, 127, &rounded[s, 0])
                roundings[s].error *= self.longest
            for s in range(n_sites, n_tiles * TILE_SITES):
                roundings[s].error = -INFINITY
            for p in range(self.panels.shape[0]):
                first = p * PANEL_GENES
                n_own = min(self.genes.shape[0] - first, <Py_ssize_t>PANEL_GENES)
                for k in range(PANEL_GENES):
                    g = first + k
                    limits[k] = sizes[g, edge] - self.errors[g] if k < n_own else INFINITY
                for tile in range(n_tiles):
                    find.run(
                        &self.panels[p, 0, 0, 0], &self.steps[first], limits,
                        &rounded[tile * TILE_SITES, 0], roundings + tile * TILE_SITES, width, masks,
                    )
                    rows = 0
                    for m in range(TILE_SITES):
                        rows |= <uint32_t>(masks[m] != 0) << m
                    while rows:
                        m = lowest_bit(rows)
                        k = lowest_bit(masks[m])
                        masks[m] &= masks[m] - 1
                        rows &= rows - (masks[m] == 0)
                        passed[n_passed] = Pair(<int>(first + k), <int>(tile * TILE_SITES + m), 0)
                        n_passed += 1
                    if n_passed < BATCH and tile + 1 < n_tiles:
                        continue
                    # No branch waits for a product here, so the processor overlaps them.
                    n_larger = 0
                    for m in range(n_passed):
                        pair = passed[m]
                        pair.size = fabsf(dot(&self.genes[pair.gene, 0], &block[pair.site, 0], width))
                        passed[n_larger] = pair
                        n_larger += pair.size > sizes[pair.gene, edge]
                    for m in range(n_larger):
                        g, s = passed[m].gene, first_site + passed[m].site
                        if passed[m].size > sizes[g, edge]:
                            insert_site(&sizes[g, 0], &sites[g, 0], depth, passed[m].size, <int>s)
                            limits[g - first] = sizes[g, edge] - self.errors[g]
                    n_passed = 0
                for g in range(first, first + n_own):
                    floors[g] = max(floors[g], sizes[g, edge])
