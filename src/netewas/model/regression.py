"""What every model of one feature at a time has in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from netewas.arrays import CInts, Floats
from netewas.model.associations import Associations
from netewas.model.design import Design
from netewas.model.fit import Fit
from netewas.model.measurements import Measurements, Readable, as_readable
from netewas.runtime.blocks import row_blocks
from netewas.runtime.parallel import map_in_threads

# The kernels read a row at a time, so a task may be this many cache-sized blocks.
BLOCKS_IN_TASK = 4


@dataclass(frozen=True)
class Regression(ABC):
    """A design, with whatever the features of one matrix share, such as a prior on variances."""

    design: Design
    #: Whether outlying residuals are pulled in.
    winsorize: bool

    @classmethod
    @abstractmethod
    def estimate(cls, design: Design, matrix: Readable | Floats, *, winsorize: bool = True) -> Self:
        """The model with the shared parts that ``matrix``, features × samples, gives."""

    @abstractmethod
    def fit_block(self, block: Measurements) -> Fit:
        """A feature's fit must not depend on the others in its block."""

    @abstractmethod
    def for_sums(self) -> Self:
        """The model for sums of the features that it was estimated from."""

    def fit(self, matrix: Readable | Floats, n_jobs: int | None = 1) -> Fit:
        source, (n_rows, n_samples) = as_readable(matrix), matrix.shape
        width = max(n_samples // BLOCKS_IN_TASK, (self.design.n_tested + 1) ** 3)
        blocks = row_blocks(n_rows, width) or [slice(0)]
        return Fit.join(map_in_threads(lambda b: self.fit_block(source.read(b)), blocks, n_jobs))

    def test(self, matrix: Readable | Floats, n_jobs: int | None = 1) -> Associations:
        """Fit every feature, and test the design's own hypothesis."""
        return self.fit(matrix, n_jobs).test(self.design.trait.hypothesis, n_jobs)

    def count_samples(self, block: Measurements) -> CInts:
        """In how many of the design's samples each feature was measured."""
        n = np.full(block.shape[0], self.design.n_samples, np.intc)
        if block.missing is None:
            return n
        if self.design.positions is not None:
            return n - block.gaps[:, self.design.positions].sum(axis=1, dtype=np.intc)
        return n - np.bitwise_count(block.missing).sum(axis=1, dtype=np.intc)
