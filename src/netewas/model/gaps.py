"""Values for the missing cells, which the penalized fits cannot leave out."""

from dataclasses import replace

import numpy as np

from netewas.model.design import Design
from netewas.model.measurements import Measurements
from netewas.runtime.blocks import row_blocks

# Each step shrinks the error by the missing cells' leverage, which is a half in a pair.
N_STEPS = 10


def fill_gaps(design: Design, matrix: Measurements) -> None:
    """Set each missing cell to what its subject and covariates predict. The trait is not read."""
    if matrix.missing is None:
        return
    models = [replace(design.as_ols, correlation=level) for level in (0.0, 1.0)]
    incomplete = np.flatnonzero(matrix.missing.any(axis=1))
    for block in row_blocks(len(incomplete), matrix.shape[1]):
        rows = incomplete[block]
        some = matrix.read(rows)
        cells, places = some.values, np.nonzero(some.gaps)
        for model in models[: 1 + design.has_repeats]:
            for _ in range(N_STEPS):
                cells[places] -= model.residuals(cells)[places]
        matrix.values[rows] = cells
