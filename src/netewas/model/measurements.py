"""Features × samples as the models read them: a block of rows at a time."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from netewas.arrays import Bools, Doubles, Floats, Indices, Missing, Singles
from netewas.runtime.blocks import spaced_rows
from netewas.runtime.memory import gather, release

#: This many evenly spaced features show what is typical of a matrix. They give a variance prior's
#: degrees of freedom to about 5%, and more gave hidden factors no more power.
N_TYPICAL_FEATURES = 4000


@dataclass(frozen=True, eq=False)
class Measurements:
    """Rows that are in memory or memory-mapped."""

    #: Finite everywhere. The value in a missing cell is a placeholder.
    values: Floats
    missing: Missing = None
    #: For each row, a number that its variance may follow, such as the size of a gene.
    variance_covariate: Doubles | None = None
    #: Where the values are proportions of reads: the reads behind each, and 0 in a missing cell.
    depth: Singles | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def storage(self) -> Floats:
        return self.values

    def read(self, rows: slice | Indices) -> Self:
        missing, covariate = self.missing, self.variance_covariate
        return type(self)(
            self.values[rows],
            None if missing is None else missing[rows],
            None if covariate is None else covariate[rows],
            None if self.depth is None else self.depth[rows],
        )

    def of_samples(self, samples: Indices) -> Self:
        missing = np.packbits(self.gaps.take(samples, axis=1), axis=1) if self.has_gaps else None
        values = np.asarray(self.values).take(samples, axis=1)
        depth = None if self.depth is None else self.depth.take(samples, axis=1)
        return type(self)(values, missing, self.variance_covariate, depth)

    @property
    def has_gaps(self) -> bool:
        return self.missing is not None and bool(self.missing.any())

    @property
    def gaps(self) -> Bools:
        """Which cells are missing."""
        if self.missing is None:
            return np.zeros(self.shape, bool)
        return np.unpackbits(self.missing, axis=-1, count=self.shape[-1]).view(bool)

    def filled(self, fill: ArrayLike) -> Floats:
        """The values, with ``fill`` in the missing cells. They are a copy only if there are any."""
        if not self.has_gaps:
            return self.values
        values = np.array(self.values)
        np.copyto(values, fill, where=self.gaps)
        return values

    @property
    def gap_bytes(self) -> Missing:
        """`gaps` as the kernels read them; None if there are none."""
        return self.gaps.view(np.uint8) if self.has_gaps else None


@dataclass(frozen=True, eq=False)
class ReadCounts:
    """Sites × 2 × samples of methylated reads and depth, which are read as proportions."""

    storage: np.ndarray
    missing: Missing

    @property
    def shape(self) -> tuple[int, ...]:
        return self.storage.shape[::2]

    def read(self, rows: slice | Indices) -> Measurements:
        counts = gather(self.storage, rows)
        values, depth = counts[:, 0].astype(np.float32), counts[:, 1].astype(np.float32)
        release(self.storage)
        values /= np.maximum(depth, 1)
        if self.missing is None:
            return Measurements(values, depth=depth)
        gaps = (depth == 0).astype(np.float32)
        n_measured = np.maximum(gaps.shape[1] - np.einsum("ij->i", gaps), 1)
        values += gaps * (np.einsum("ij->i", values) / n_measured)[:, None]
        return Measurements(values, self.missing[rows], depth=depth)


class Readable(Protocol):
    """A matrix that gives any of its rows on request, such as an assay."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def storage(self) -> Floats:
        """The array that the rows come from. If it is memory-mapped, large derived ones are too."""

    def read(self, rows: slice | Indices) -> Measurements: ...


def as_readable(matrix: Readable | Floats) -> Readable:
    return Measurements(matrix) if isinstance(matrix, np.ndarray) else matrix


def typical_rows(matrix: Readable | Floats, most: int = N_TYPICAL_FEATURES) -> Measurements:
    return as_readable(matrix).read(spaced_rows(matrix.shape[0], most))


def has_depth(matrix: Readable | Floats) -> bool:
    return as_readable(matrix).read(slice(0, 1)).depth is not None
