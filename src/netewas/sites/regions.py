"""Differentially methylated regions: runs of neighbouring CpGs that go with the trait together.

Every run of up to `MOST_CPGS` is a candidate. Its statistic is that of the sum of its standardized
CpGs, so their measured correlation is allowed for. The best runs that do not overlap get the test
of the CpGs, and q-values that count all candidates, as in dmrff (Suderman et al. 2018).
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from netewas.arrays import Doubles, Indices
from netewas.model.algebra import pair_products
from netewas.model.gaps import fill_gaps
from netewas.model.p_values import benjamini_hochberg
from netewas.runtime.blocks import row_blocks
from netewas.runtime.parallel import map_in_threads
from netewas.sites.fitting import AssayFit
from netewas.sites.tables import gene_names, ranked_table
from netewas.study.study import Study

#: Neighbours further apart are in no region together. This is DMRcate's default, in bases.
LARGEST_GAP = 1000
#: 99.5% of the 450K's clusters of CpGs are no longer.
MOST_CPGS = 40
#: A run is listed if the scan gives it at most this p-value,
LISTED_P = 0.01
#: and two of its CpGs have at most this one, so that no single CpG makes a region.
MEMBER_P = 0.1


def region_table(study: Study, tests: AssayFit, sites: Indices) -> pd.DataFrame | None:
    """Among distinct ``sites``. None if no two are neighbours."""
    probes = study.probes.iloc[sites].dropna()
    chromosome = pd.factorize(probes["chr"], sort=True)[0]
    position = probes["pos"].to_numpy(np.int64)
    order = np.lexsort((position, chromosome))
    apart = (np.diff(position[order]) > LARGEST_GAP) | (np.diff(chromosome[order]) != 0)
    cluster = np.cumsum(np.append(False, apart))[: len(order)]
    clustered = np.bincount(cluster)[cluster] > 1
    if not clustered.any():
        return None
    rows, cluster = probes.index.to_numpy()[order][clustered], cluster[clustered]
    # How many CpGs, from each one on, a run may hold.
    room = np.minimum(
        np.searchsorted(cluster, cluster, side="right") - np.arange(len(rows)), MOST_CPGS
    )

    starts, sizes, strengths = _scan(tests, rows, room)
    starts, sizes = _without_overlap(starts, sizes, strengths, cluster)
    offsets = np.append(0, np.cumsum(sizes))
    members = rows[np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])]
    runs = sparse.csr_array(
        (np.ones(len(members), np.float32), members, offsets), (len(sizes), len(study.probes))
    )
    runs = runs[runs @ (tests.associations.p_value <= MEMBER_P) >= 2]
    return _table(study, tests, runs, _total_weight(room))


def _total_weight(room: Indices) -> float:
    """A run of k CpGs has the weight 1 / k in the q-values, since about k others resemble it."""
    return float(np.sum(special.digamma(room + 1) - special.digamma(2)))


def _scan(tests: AssayFit, rows: Indices, room: Indices) -> tuple[Indices, Indices, Doubles]:
    """The first place, the size and the strength of each run that may be listed."""
    assay, design = tests.assay, tests.design
    k, df = design.n_tested, max(design.df, 1)
    least = special.betainccinv(k / 2, df / 2, LISTED_P)

    def scan_block(block: slice) -> list[tuple[Indices, Indices, Doubles]]:
        some = rows[block.start : block.stop + MOST_CPGS - 1]
        unit = design.standardized(assay, some, winsorize=tests.model.winsorize)[0]
        along = unit[:, : design.n_samples] @ design.directions.T
        reach = np.minimum(room[block.start :][: len(some)], len(some) - np.arange(len(some)))
        # By first CpG: the run's sum along the trait, its squared length, and the products of
        # its last CpG with the others.
        totals, with_last = along.copy(), np.zeros(len(some) + 1)
        squares = np.einsum("ij,ij->i", unit, unit).astype(float)
        found, first = [], np.arange(len(some))
        for size in range(2, reach.max() + 1):
            first = first[reach[first] >= size]
            last = first + size - 1
            with_last[first] = with_last[first + 1] + pair_products(unit, unit, first, last)
            squares[first] += 2 * with_last[first] + 1
            totals[first] += along[last]
            explained = np.square(totals[first]).sum(axis=1) / np.maximum(squares[first], 1e-6)
            kept = (explained >= least) & (first < block.stop - block.start)
            # Minus the logarithm of the weighted p-value, but for terms that change slowly.
            strength = -df / 2 * np.log1p(-np.minimum(explained[kept], 1 - 1e-7)) - np.log(size)
            found.append((block.start + first[kept], np.full(kept.sum(), size), strength))
        return found

    parts = map_in_threads(scan_block, row_blocks(len(rows), design.n_samples // 16), tests.n_jobs)
    starts, sizes, strengths = map(
        np.concatenate, zip(*(run for part in parts for run in part), strict=True)
    )
    return starts, sizes, strengths


def _without_overlap(
    starts: Indices, sizes: Indices, strengths: Doubles, cluster: Indices
) -> tuple[Indices, Indices]:
    """Take the best run of every cluster, drop those that overlap it, and repeat."""
    left = np.lexsort((-strengths, cluster[starts]))
    chosen = [left[:0]]
    while len(left):
        is_best = np.diff(cluster[starts[left]], prepend=-1) != 0
        chosen.append(left[is_best])
        best = chosen[-1][np.cumsum(is_best) - 1]
        left = left[
            (starts[left] >= starts[best] + sizes[best])
            | (starts[left] + sizes[left] <= starts[best])
        ]
    taken = np.sort(np.concatenate(chosen))
    return starts[taken], sizes[taken]


def _table(
    study: Study,
    tests: AssayFit,
    runs: sparse.csr_array,
    total_weight: float,
) -> pd.DataFrame:
    """``runs`` is regions × CpGs, with each region's CpGs in the order of the genome."""
    assay, sizes = tests.assay, np.diff(runs.indptr)
    # A sum of CpGs has its own level of variance, but the classes' ratio is shrunk as for a CpG.
    test, parts = tests.model.for_sums().test, [np.empty((3, 0))]
    for block in row_blocks(len(sizes), 4 * tests.design.n_samples):
        some = runs[block]
        cpgs = assay.read(some.indices)
        if cpgs.has_gaps:
            fill_gaps(tests.design, cpgs)
        summing = sparse.csr_array((some.data, np.arange(some.nnz), some.indptr))
        unit = tests.design.as_ols.standardized(cpgs, winsorize=tests.model.winsorize)[0][
            :, : tests.design.n_samples
        ]
        found, values = test(summing @ unit), cpgs.values
        mean = test(summing @ values / sizes[block, None])
        if tests.min_delta:
            found = found.beyond(
                tests.min_delta, test(summing @ assay.to_input_scale(values) / sizes[block, None])
            )
        parts.append(np.array([mean.effect, mean.se, found.p_value]))
    effect, se, p = np.hstack(parts)

    by_cpg = tests.effects | {"delta": study.methylation.delta}
    first, last = (
        study.probes.iloc[runs.indices[at]] for at in (runs.indptr[:-1], runs.indptr[1:] - 1)
    )
    of_site = np.full(len(assay.ids), -1)
    of_site[runs.indices] = np.repeat(np.arange(len(sizes)), sizes)
    expected = p * sizes * total_weight
    columns: dict[str, Any] = {
        "chr": first["chr"].to_numpy(),
        "start": first["pos"].to_numpy(np.int64),
        "end": last["pos"].to_numpy(np.int64),
        "n_cpgs": sizes.astype(np.int64),
        "effect": effect,
        "se": se,
        **{
            name: runs @ by_cpg[name] / sizes for name in ("effect_beta", "delta") if name in by_cpg
        },
        "p_value": p,
        "q_value": benjamini_hochberg(expected / max(len(p), 1)),
        "genes": gene_names(study, of_site, len(sizes)),
    }
    return ranked_table(columns, np.argsort(expected, kind="stable"))
