"""Whether hidden factors are adjusted for. Every test against the trait follows this one rule."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from netewas.arguments import check_integer
from netewas.arrays import Doubles
from netewas.model.design import Design
from netewas.model.factors import MIN_FEATURES, HiddenFactors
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


@dataclass(frozen=True)
class FactorAdjustment:
    """An assay's hidden factors, and the decision on them."""

    unadjusted: Design
    factors: HiddenFactors
    reason: str
    size: float | None = None

    @classmethod
    def of(cls, study: Study, assay: Assay, n_factors: int | None) -> Self:
        """``assay`` is one of the study's, or derived from one."""
        design = study.design
        if n_factors is not None:
            n_factors = check_integer("n_factors", n_factors, 0, design.df // 2)
        factors = HiddenFactors.of(design, assay.values, n_factors, assay.imputed)
        if n_factors is not None:
            return cls(design, factors, "requested")
        if not factors.scores.size:
            return cls(
                design,
                factors,
                "too few features" if len(assay.ids) < MIN_FEATURES else "none found",
            )
        methylation, size = study.methylation, None
        if methylation.has_beta_scale:
            own = factors
            if assay is not methylation:
                own = HiddenFactors.of(design, methylation.values, None, methylation.imputed)
            size = _size_in_beta(design, methylation, own)
        if factors.p_value <= ASSOCIATED_P and size is not None and size > DISEASE_SIZE:
            return cls(design, factors, "as large as in tumours", size)
        determining = factors.explained >= DETERMINING_SHARE
        return cls(design, factors, "determine the trait" if determining else "estimated", size)

    @property
    def is_applied(self) -> bool:
        return self.reason in ("requested", "estimated") and self.factors.scores.size > 0

    @property
    def n_applied(self) -> int:
        return self.factors.scores.shape[1] * self.is_applied

    @property
    def adjusted(self) -> Design:
        return self.unadjusted.with_factors(self.factors.scores)

    @property
    def design(self) -> Design:
        """The one that the results come from."""
        return self.adjusted if self.is_applied else self.unadjusted

    @property
    def other_design(self) -> Design | None:
        """The one that gives the other answer, if there are factors."""
        if not self.factors.scores.size:
            return None
        return self.unadjusted if self.is_applied else self.adjusted

    def q_value_columns(self, chosen: Doubles, other: Doubles | None) -> dict[str, Doubles]:
        """From the q-values under `design` and under `other_design`."""
        if other is None:
            return {"q_value_without_factors": chosen}
        if self.is_applied:
            return {"q_value_without_factors": other}
        return {"q_value_without_factors": chosen, "q_value_with_factors": other}

    def findings(self, n_called: int, n_called_otherwise: int | None) -> FactorFindings:
        """From the numbers of calls under `design` and under `other_design`."""
        counts = (
            (n_called, n_called_otherwise) if self.is_applied else (n_called_otherwise, n_called)
        )
        n_estimated = self.factors.scores.shape[1]
        explained = self.factors.explained if n_estimated else None
        return FactorFindings(
            n_estimated, self.is_applied, self.reason, explained, self.size, *counts
        )


def _size_in_beta(design: Design, methylation: Assay, factors: HiddenFactors) -> float:
    """The last decile of the standard deviation that the factors give a CpG within the trait."""
    within, beta = design.ordinary.given_trait, methylation.as_beta(factors.features)
    adjusted = within.with_covariates(factors.scores)
    explained = within.standardized(beta)[1] ** 2 - adjusted.standardized(beta)[1] ** 2
    return float(np.sqrt(max(np.quantile(explained, 0.9), 0) / within.dimension))
