"""How a design's samples are split and permuted. A subject's samples always stay together."""

import numpy as np

from netewas.arrays import Indices
from netewas.model.design import Design


def half_samples(design: Design, n_subsamples: int, seed: int) -> list[Indices]:
    """Stratified half-samples. Each one at an odd place is the complement of the one before."""
    halves = []
    for pair in range(-(-n_subsamples // 2)):
        part = folds(design, 2, np.random.default_rng([seed, pair]))
        halves += [np.flatnonzero(part == 0), np.flatnonzero(part == 1)]
    return halves[:n_subsamples]


def folds(design: Design, n_folds: int, rng: np.random.Generator) -> Indices:
    """Each sample's fold. Subjects with the same strata are dealt out evenly."""
    present = design.strata_of_subjects
    kinds = present @ 2.0 ** np.arange(present.shape[1])
    keys, starts = rng.random(len(kinds)), rng.integers(n_folds, size=len(kinds))
    fold = np.empty(len(kinds), np.intp)
    for kind in np.unique(kinds):
        members = np.flatnonzero(kinds == kind)
        members = members[np.argsort(keys[members])]
        fold[members] = (starts[members[0]] + np.arange(len(members))) % n_folds
    return fold[design.subjects]


def permutation(design: Design, rng: np.random.Generator) -> Indices:
    """An order of the samples that breaks their link with the trait.

    Subjects of one size trade places, and then the samples within each subject.
    """
    subjects, sizes = design.subjects, np.bincount(design.subjects)
    places = np.lexsort((subjects, sizes[subjects]))
    keys = rng.random(len(subjects)), rng.random(len(sizes))[subjects], sizes[subjects]
    order = np.empty_like(places)
    order[places] = np.lexsort(keys)
    return order
