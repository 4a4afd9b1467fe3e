import numpy as np
from numpy.typing import NDArray

from netewas.arrays import Doubles, Floats, Indices, Singles

_Room = NDArray[np.uint8]

def band_products(rows: Singles, room: _Room, width: int) -> Singles: ...
def shrink(
    band: Singles, room: _Room, position: NDArray[np.int64], offset: Singles, share: float
) -> Singles: ...
def pair_sums(band: Singles, room: _Room, scale: Doubles) -> Doubles: ...
def chi_squares(
    total: Doubles, size: Doubles, variance: Doubles, df: float, n_dimensions: int
) -> Doubles: ...
def scan(
    z: Doubles,
    margin: Doubles,
    room: _Room,
    band: Singles,
    df: float,
    log_tails: Doubles,
    counted: float,
    penalty: float,
) -> tuple[Indices, Indices, Doubles]: ...
def join(
    places: Indices,
    positions: NDArray[np.int64],
    sums: Doubles,
    chromosome: Indices,
    is_clear: NDArray[np.uint8],
    few: int,
    near: int,
    furthest: int,
) -> Indices: ...
def unit_rows(rows: Floats, weights: Singles) -> Singles: ...
def promising(z: Doubles, room: _Room, least: float) -> Indices: ...
