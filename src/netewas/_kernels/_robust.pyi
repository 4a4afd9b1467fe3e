from netewas.arrays import CInts, Floats, Missing

def fit(
    basis: Floats,
    k: int,
    scale: Floats,
    subjects: CInts,
    values: Floats,
    missing: Missing,
    limit: float,
) -> list[Floats]: ...
