"""Fits of beta values themselves: the robust test, and the tests by cell type."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from netewas.arrays import Indices
from netewas.model.design import Design
from netewas.model.fit import Fit
from netewas.model.measurements import Measurements
from netewas.model.robust import RobustModel
from netewas.sites.fitting import AssayFit
from netewas.study import scales
from netewas.study.assay import Assay


@dataclass(frozen=True, eq=False)
class BetaAssay(Assay):
    """An assay of M values that is read as beta values or percentages, without a copy."""

    @classmethod
    def from_m_values(cls, assay: Assay) -> Assay:
        """Any other assay is returned as it is."""
        if isinstance(assay, cls) or not assay.has_beta_scale:
            return assay
        parts: dict[str, Any] = {field.name: getattr(assay, field.name) for field in fields(Assay)}
        # With a selection of rows, `values` reads them and does not return the stored M values.
        rows = np.arange(assay.shape[0]) if assay.rows is None else assay.rows
        scale = "percent" if assay.scale == "percent" else "beta"
        parts.update(rows=rows, scale=scale)
        return cls(**parts)

    def read(self, rows: slice | Indices) -> Measurements:
        block = super().read(rows)
        return replace(block, values=scales.to_input_scale(block.values, self.scale))

    def to_input_scale(self, array: ArrayLike) -> np.ndarray:
        return np.asarray(array)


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
