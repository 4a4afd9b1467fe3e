"""Upper bounds on the expected number of false selections in stability selection.

Each takes the number of candidates, the mean number that one fit really selected, and the
threshold on the selection probability. None means that a bound does not apply or says nothing.
"""

import math


def meinshausen_buehlmann(n_candidates: int, n_selected: float, threshold: float) -> float | None:
    """Meinshausen and Bühlmann (2010), which assumes that the null features are exchangeable."""
    if not 0.5 < threshold <= 1:
        return None
    bound = n_selected**2 / (n_candidates * (2 * threshold - 1))
    return bound if bound < n_candidates else None


def size_for_bound(n_candidates: int, bound: float) -> float:
    """The size of a fit at which that bound is ``bound``, at the threshold 0.6."""
    return (0.2 * n_candidates * bound) ** 0.5


def shah_samworth(
    n_candidates: int, n_selected: float, threshold: float, n_subsamples: int
) -> float | None:
    """Shah and Samworth (2013), for complementary pairs and unimodal selection probabilities."""
    n_pairs, share = n_subsamples / 2, n_selected / n_candidates
    if n_subsamples % 2 or share > 3**-0.5 or threshold > 1:
        return None
    # Probabilities are multiples of 1 / n_subsamples, so a threshold between two is the higher.
    threshold = math.ceil(threshold * n_subsamples - 1e-9) / n_subsamples
    step = 1 / n_subsamples
    if threshold + 1e-9 < 0.5 + 2 * step or threshold <= 0.5 + min(
        share**2, step + 0.75 * share**2
    ):
        return None
    if threshold <= 0.75:
        factor = 1 / (2 * (2 * threshold - 1 - step))
    else:
        factor = 4 * (1 - threshold + step) / (1 + 1 / n_pairs)
    bound = factor * n_selected**2 / n_candidates
    return bound if bound < n_candidates else None
