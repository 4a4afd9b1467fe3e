"""Checks of the public functions' arguments, so that no kernel sees a bad one."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from netewas.arrays import Doubles, Floats
from netewas.errors import InputError

# Squares and their sums must stay finite in the kernels.
LARGEST_VALUE = 1e100


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}.")


def check_integer(name: str, value: Any, low: int, high: int = 2**31 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high:,}; got {value!r}.")
    return int(value)


def check_number(
    name: str, value: Any, low: float, high: float = LARGEST_VALUE, *, above: bool = False
) -> float:
    """``value`` as a float from ``low`` to ``high``; ``above`` excludes ``low`` itself."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not low <= number <= high or (above and number == low):
        limits = f"{'above' if above else 'of at least'} {low:g}"
        if high < LARGEST_VALUE:
            limits += f" and at most {high:g}"
        raise InputError(f"{name} must be a finite number {limits}; got {value!r}.")
    return number


def check_n_subsamples(n_subsamples: Any, *, optional: bool = False) -> int:
    """At least one complementary pair; where resampling is ``optional``, 0 skips it."""
    if optional and check_integer("n_subsamples", n_subsamples, 0) == 0:
        return 0
    return check_integer("n_subsamples", n_subsamples, 2, 1_000_000)


def check_threshold(threshold: Any) -> float:
    return check_number("threshold", threshold, 0.5, 1, above=True)


def check_fdr(fdr: Any) -> float:
    return check_number("fdr", fdr, 0, 1, above=True)


def check_seed(seed: Any) -> int:
    return check_integer("seed", seed, 0, 2**63 - 1)


def refuse_unused(reason: str, **options: Any) -> None:
    """Refuse the options that were given, by being other than None, and would change nothing."""
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"{' and '.join(given)} would change nothing {reason}. Leave that out.")


def as_numbers(name: str, value: Any, n_dimensions: int) -> Floats:
    """``value`` as a float32 or float64 array that is not empty. Float arrays are not copied."""
    if sparse.issparse(value):
        raise InputError(f"{name} must be dense; pass {name}.toarray().")
    try:
        array = (
            np.ma.filled(value.astype(float), np.nan) if np.ma.isMA(value) else np.asarray(value)
        )
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its type is {array.dtype}")
        if array.dtype not in (np.float32, np.float64):
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers: {error}.") from None
    if array.ndim != n_dimensions or array.size == 0:
        raise InputError(
            f"{name} must have {n_dimensions} dimension(s), none empty; its shape is {array.shape}."
        )
    return np.require(array, requirements="A")


def check_finite(name: str, array: Floats) -> None:
    if not -LARGEST_VALUE <= float(array.min()) <= float(array.max()) <= LARGEST_VALUE:
        place = np.argwhere(~(np.abs(array, dtype=np.float64) <= LARGEST_VALUE))[0]
        raise InputError(
            f"{name}{place.tolist()} is {array[tuple(place)]}. Every value must be finite and "
            f"smaller than {LARGEST_VALUE:g}; remove or impute the others."
        )


def as_vector(name: str, value: Any, length: int | None = None) -> Doubles:
    """``value`` as a finite, contiguous float64 vector."""
    vector = np.ascontiguousarray(as_numbers(name, value, 1), dtype=np.float64)
    if length is not None and len(vector) != length:
        raise InputError(f"{name} must have {length} values; it has {len(vector)}.")
    check_finite(name, vector)
    return vector


def as_sparse(name: str, value: Any, shape: tuple[int, int]) -> sparse.csr_array:
    """``value`` as a well-formed CSR array with sorted rows. The caller's stays as it is."""
    try:
        matrix = sparse.csr_array(value if sparse.issparse(value) else as_numbers(name, value, 2))
        matrix.check_format(full_check=True)
    except ValueError as error:
        raise InputError(f"{name} is not a usable matrix: {error}") from None
    if matrix.shape != shape or matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} must be a real matrix of shape {shape}; got {matrix.shape}.")
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if matrix.nnz:
        check_finite(f"{name}.data", matrix.data)
    return matrix


def by_label(name: str, value: Any, *axes: pd.Index | None) -> Any:
    """A Series or DataFrame in the order of the labels of each axis, where it shares any of them.

    Anything else is matched by position, and is returned as it is.
    """
    if not isinstance(value, pd.Series | pd.DataFrame):
        return value
    for axis, (own, wanted) in enumerate(zip(value.axes, axes, strict=False)):
        if wanted is None or own.equals(wanted) or not own.isin(wanted).any():
            continue
        places = own.get_indexer(wanted) if own.is_unique else np.array([-1])
        # 0, 1, 2 and so on may be labels, or only what pandas gives to rows that have none.
        if places.min() < 0 or any(one.equals(pd.RangeIndex(len(one))) for one in (own, wanted)):
            raise InputError(
                f"{name} is labelled {own[:3].tolist()}, ... and the data {wanted[:3].tolist()}, "
                f"... Give both the same labels, or pass {name}.to_numpy() to match by position."
            )
        value = value.take(places, axis=axis)
    return value


def labels_of(value: Any) -> tuple[pd.Index | None, pd.Index | None]:
    """Of its rows and its columns, as `by_label` takes them."""
    rows = value.index if isinstance(value, pd.Series | pd.DataFrame) else None
    return rows, value.columns if isinstance(value, pd.DataFrame) else None
