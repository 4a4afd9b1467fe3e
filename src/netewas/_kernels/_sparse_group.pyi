from collections.abc import Callable

from netewas.arrays import CInts, Doubles, Floats, Indices

def shrink(
    values: Floats, alpha: float, beta: float, u: float, v: float, n_threads: int
) -> None: ...
def check(
    gradient: Floats,
    starts: Indices,
    nonzero: Indices,
    values: Floats,
    n_genes: int,
    alpha: float,
    beta: float,
    u: float,
    v: float,
) -> tuple[float, Indices, Floats, Indices, Doubles]: ...
def assign_slots(genes: Indices, n_genes: int) -> CInts: ...
def fill_grams(sites: Floats, members: Indices, counts: Indices, out: Floats) -> None: ...
def pair_products(
    left: Floats,
    right: Floats,
    left_rows: Indices,
    right_rows: Indices,
    out: Floats,
    n_threads: int,
) -> None: ...
def sweep(
    sites: Floats,
    squares: Floats,
    state: Floats,
    grams: Floats | None,
    order: Indices,
    starts: Indices,
    genes: Indices,
    slots: CInts | None,
    values: Floats,
    alpha: float,
    beta: float,
    u: float,
    v: float,
    tol: float,
    max_sweeps: int,
    checkpoint: Callable[[], None],
) -> int: ...
