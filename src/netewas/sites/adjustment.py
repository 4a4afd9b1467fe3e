"""Whether hidden factors are adjusted for. Every test against the trait follows this one rule."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from netewas.arguments import check_integer
from netewas.arrays import Doubles
from netewas.model.design import Design
from netewas.model.factors import MIN_FEATURES, Factors, estimate_factors
from netewas.model.p_values import n_called
from netewas.sites.result import FactorFindings
from netewas.study.assay import Assay
from netewas.study.study import Study

# In tumours the factors are the disease. Statistics cannot tell that from a batch, but size can:
# the last decile of the CpGs' factor-driven standard deviations in beta, within a class, is 0.04
# to 0.05 in blood and cortex, and 0.08 to 0.14 in colon and breast tumours.
DISEASE_SIZE = 0.075
#: Factors go with the trait if their test has at most this p-value.
ASSOCIATED_P = 0.05
#: They all but determine it if they explain this share, at which adjusting doubles each error.
DETERMINING_SHARE = 0.75


T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class WithAndWithout(Generic[T]):
    """One thing, such as a fit or its q-values, with and without the hidden factors."""

    without_factors: T
    #: None if there are no factors.
    with_factors: T | None = None
    #: Whether ``q_value`` and the effects are given the factors.
    is_adjusted: bool = False

    @property
    def main(self) -> T:
        if self.is_adjusted and self.with_factors is not None:
            return self.with_factors
        return self.without_factors

    def map(self, function: Callable[[T], U]) -> "WithAndWithout[U]":
        adjusted = None if self.with_factors is None else function(self.with_factors)
        return WithAndWithout(function(self.without_factors), adjusted, self.is_adjusted)


def q_value_columns(q: WithAndWithout[Doubles]) -> dict[str, Doubles]:
    columns = {"q_value": q.main, "q_value_without_factors": q.without_factors}
    if q.with_factors is not None and not q.is_adjusted:
        columns["q_value_with_factors"] = q.with_factors
    return columns


@dataclass(frozen=True)
class Adjustment:
    """An assay's hidden factors, and the decision on them."""

    unadjusted: Design
    factors: Factors
    reason: str
    size: float | None = None

    @property
    def designs(self) -> WithAndWithout[Design]:
        if not self.factors.scores.size:
            return WithAndWithout(self.unadjusted)
        adjusted = self.unadjusted.with_factors(self.factors.scores)
        return WithAndWithout(self.unadjusted, adjusted, self.reason in ("requested", "estimated"))

    def findings(self, q: WithAndWithout[Doubles], fdr: float) -> FactorFindings:
        counts, n_estimated = q.map(lambda own: n_called(own, fdr)), self.factors.scores.shape[1]
        return FactorFindings(
            n_estimated=n_estimated,
            adjusted=q.is_adjusted,
            reason=self.reason,
            share_of_trait=self.factors.explained if n_estimated else None,
            size_in_beta=self.size,
            n_called_with_factors=counts.with_factors,
            n_called_without_factors=counts.without_factors,
        )


def decide_adjustment(study: Study, assay: Assay, n_factors: int | None) -> Adjustment:
    """``assay`` is one of the study's, or derived from one."""
    design = study.design
    if n_factors is not None:
        n_factors = check_integer("n_factors", n_factors, 0, design.df // 2)
    factors = estimate_factors(design, assay, n_factors)
    if n_factors is not None:
        return Adjustment(design, factors, "requested")
    if not factors.scores.size:
        reason = "too few features" if len(assay.ids) < MIN_FEATURES else "none found"
        return Adjustment(design, factors, reason)
    methylation, size = study.methylation, None
    if methylation.has_beta_scale:
        own = factors if assay is methylation else estimate_factors(design, methylation, None)
        size = _size_in_beta(design, methylation, own)
    if factors.p_value <= ASSOCIATED_P and size is not None and size > DISEASE_SIZE:
        return Adjustment(design, factors, "as large as in tumours", size)
    determining = factors.explained >= DETERMINING_SHARE
    return Adjustment(design, factors, "determine the trait" if determining else "estimated", size)


def _size_in_beta(design: Design, methylation: Assay, factors: Factors) -> float:
    """The last decile of the standard deviation that the factors give a CpG within the trait."""
    within, beta = design.as_ols.given_trait, methylation.as_beta(factors.features)
    adjusted = within.with_covariates(factors.scores)
    explained = within.standardized(beta)[1] ** 2 - adjusted.standardized(beta)[1] ** 2
    return float(np.sqrt(max(np.quantile(explained, 0.9), 0) / within.dimension))
