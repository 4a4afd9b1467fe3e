"""Fits of beta values themselves: the robust test, and the tests by cell type."""

from functools import cached_property

from netewas.model.design import Design
from netewas.model.fit import Fit
from netewas.model.robust import RobustModel
from netewas.sites.fitting import AssayFit
from netewas.study import scales
from netewas.study.assay import Assay, BetaAssay


class BetaFit(AssayFit):
    """Of a `BetaAssay`, whose effects need no second fit."""

    @cached_property
    def on_input_scale(self) -> Fit:
        return self.fit


def robust_fit(assay: Assay, design: Design, n_jobs: int | None) -> AssayFit:
    """Of beta values if those were given, as consortium plans ask; else on the modelled scale."""
    model = RobustModel.from_design(design, winsorize=True)
    if assay.scale in scales.FULL_METHYLATION:
        return BetaFit.from_model(model, BetaAssay.from_m_values(assay), n_jobs)
    return AssayFit.from_model(model, assay, n_jobs)
