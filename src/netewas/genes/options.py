"""The arguments of `rank_genes`, checked against one another and against the study's trait."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from netewas import arguments as check
from netewas.errors import InputError
from netewas.genes import adaptive, published, reducers
from netewas.genes.result import METHODS
from netewas.model.trait import Trait

TESTS = ("mean", "variability")
DEFAULT_THRESHOLD = 0.8


@dataclass(frozen=True)
class Resampling:
    """The options of the penalized fits to half-samples."""

    n_subsamples: int
    alphas: list[float]
    threshold: float


def check_method(trait: Trait, method: str, reducer: str, test: str) -> None:
    check.check_choice("method", method, METHODS)
    check.check_choice("reducer", reducer, reducers.REDUCERS)
    check.check_choice("test", test, TESTS)
    if method == "adaptive" and reducer == "pc":
        raise InputError("The adaptive method scales every feature, so give reducer npc for pc.")
    if method == "published":
        trait.require_two_classes("The published method")
        if test != "mean":
            raise InputError("The published method compares means. Use test with the adaptive one.")
    if reducer == "pls":
        trait.require_two_classes("The reducer pls")


def check_resampling(
    trait: Trait,
    method: str,
    reducer: str,
    n_subsamples: int,
    alphas: Sequence[float] | None,
    threshold: float | None,
) -> Resampling | None:
    """None if there are to be no fits."""
    n_subsamples = check.check_n_subsamples(n_subsamples, optional=method == "adaptive")
    if not n_subsamples or not trait.can_be_fitted:
        reason = f"for {trait.kind}, which have no fits" if n_subsamples else "without subsamples"
        supervised = reducer if reducer in reducers.SUPERVISED else None
        check.refuse_unused(reason, alphas=alphas, threshold=threshold, reducer=supervised)
        return None
    usual = (adaptive if method == "adaptive" else published).ALPHAS
    given = check.as_vector("alphas", np.atleast_1d(usual if alphas is None else alphas))
    return Resampling(
        n_subsamples,
        sorted({check.check_number("alphas", share, 0, 1, above=True) for share in given}),
        check.check_threshold(DEFAULT_THRESHOLD if threshold is None else threshold),
    )


def check_min_delta(trait: Trait, test: str, min_delta: Any) -> float:
    min_delta = check.check_number("min_delta", min_delta, 0)
    if min_delta and not (trait.has_linear_effect and test == "mean"):
        raise InputError(
            "min_delta is a difference or a slope of means: for two classes or a number."
        )
    return min_delta


def check_regions(regions: Any) -> list[str] | None:
    if regions is None:
        return None
    if not isinstance(regions, Iterable):
        raise InputError(f"regions must be words such as 'promoter' or 'Body'; got {regions!r}.")
    return regions.split(",") if isinstance(regions, str) else [str(word) for word in regions]
