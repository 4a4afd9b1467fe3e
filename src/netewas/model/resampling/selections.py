"""How often each candidate is selected in the half-samples."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from netewas.arrays import Doubles, Indices
from netewas.audit import Audit
from netewas.errors import ConvergenceWarning

# Selections wait until there are this many, so that counting costs one sort for many fits.
PENDING_SELECTIONS = 1 << 20


@dataclass(frozen=True)
class Convergence:
    n_fits: int = 0
    n_unconverged: int = 0

    @classmethod
    def from_flags(cls, converged: Iterable[bool]) -> Self:
        flags = [bool(flag) for flag in converged]
        return cls(len(flags), flags.count(False))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.n_fits + other.n_fits, self.n_unconverged + other.n_unconverged)

    def warn(self, audit: Audit) -> None:
        if self.n_unconverged:
            message = (
                f"{self.n_unconverged:,} of {self.n_fits:,} fits did not converge, and were "
                "counted as they stood."
            )
            audit.warn(message)
            warnings.warn(message, ConvergenceWarning, stacklevel=3)


class Selection(NamedTuple):
    """The distinct candidates that one half-sample selected, by number."""

    candidates: Indices
    convergence: Convergence
    penalty: float = np.nan


@dataclass(frozen=True)
class SelectionCounts:
    """The candidates that were ever selected, in rising order, and in how many half-samples."""

    candidates: Indices
    counts: Indices
    penalties: list[float]
    convergence: Convergence

    @property
    def median_penalty(self) -> float | None:
        return float(np.median(self.penalties)) if self.penalties else None

    def dense(self, n_candidates: int) -> Indices:
        return np.bincount(self.candidates, self.counts, n_candidates).astype(np.intp)

    def shares(self, counts: Indices) -> Doubles:
        """``counts`` as shares of the half-samples; NaN if there were none."""
        return counts / (len(self.penalties) or np.nan)


def count_selections(selections: Iterable[Selection]) -> SelectionCounts:
    candidates = counts = np.empty(0, np.intp)
    pending: list[Indices] = []
    penalties, convergence = [], Convergence()

    def merged() -> tuple[Indices, Indices]:
        distinct, inverse = np.unique(np.concatenate([candidates, *pending]), return_inverse=True)
        weights = np.append(counts, np.ones(len(inverse) - len(counts)))
        return distinct, np.bincount(inverse, weights).astype(np.intp)

    for selection in selections:
        pending.append(selection.candidates)
        penalties.append(selection.penalty)
        convergence += selection.convergence
        if sum(map(len, pending)) > PENDING_SELECTIONS:
            (candidates, counts), pending = merged(), []
    return SelectionCounts(*merged(), penalties, convergence)
