"""Many versions of the trait, which one matrix product tests together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from netewas._kernels import _evidence
from netewas.arrays import CInts, Doubles, Singles
from netewas.model.design import Design


def _z_of_signed_squares(signed: Singles, df: Doubles) -> Singles:
    """From r |r|, by Wallace's (1959) normal approximation, good to 2% from 5 df."""
    squares = np.minimum(np.abs(signed), np.float32(1 - 1e-6))
    scale = np.asarray((8 * df + 1) / (8 * df + 3) * np.sqrt(df), np.float32)
    return np.copysign(scale * np.sqrt(-np.log1p(-squares)), signed)


@dataclass(frozen=True)
class ResampledTraits:
    """The trait in subsamples, or rotated at random.

    The statistics are close to those of `LinearModel`, and serve to select and to calibrate.
    """

    #: Versions × k × samples: the adjusted trait, orthonormal, and 0 where a sample is left out.
    directions: Singles
    #: Versions × samples: 1 where a sample takes part.
    members: Singles
    df: Doubles

    @classmethod
    def of_subsets(cls, design: Design, subsets: list[Design]) -> Self:
        directions = np.zeros((len(subsets), design.n_tested, design.n_samples), np.float32)
        members = np.zeros((len(subsets), design.n_samples), np.float32)
        for row, subset in enumerate(subsets):
            directions[row][:, subset.positions] = subset.directions
            members[row, subset.positions] = 1
        # The residuals were taken on all samples, so a subset has its share of their dimension.
        return cls(
            directions,
            members,
            np.maximum(members.mean(axis=1) * design.dimension - design.n_tested, 1),
        )

    @classmethod
    def random(cls, design: Design, number: int, rng: np.random.Generator) -> Self:
        """Directions drawn evenly from those that the covariates leave free."""
        noise = rng.standard_normal((number, design.n_samples))
        directions = design.standardized(noise)[0][:, : design.n_samples]
        return cls(directions[:, None], np.ones_like(directions), np.full(number, float(design.df)))

    def strongest(self, residuals: Singles, batch: slice) -> tuple[Singles, CInts]:
        """Of genes × features × samples, the statistic and the place of each gene's best feature.

        Both are versions × genes. The trait must have one column.
        """
        rows, shape = residuals.reshape(-1, residuals.shape[2]), (*residuals.shape[:2], -1)
        products = rows @ self.directions[batch, 0].T
        if self.members[batch].all():
            squares = np.einsum("ij,ij->i", rows, rows)[:, None]
        else:
            squares = np.square(rows) @ self.members[batch].T
        signed, places = _evidence.strongest(products.reshape(shape), squares.reshape(shape))
        return _z_of_signed_squares(signed, self.df[batch]).T, places.T
