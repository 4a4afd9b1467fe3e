from netewas.arrays import CInts, Floats

HAS_FILTER: bool
TILE: int

def keep_strongest(products: Floats, first_site: int, sizes: Floats, sites: CInts) -> None: ...

class RoundedGenes:
    def __init__(self, genes: Floats) -> None: ...
    def keep_strongest(
        self, block: Floats, first_site: int, floors: Floats, rank: int, sizes: Floats, sites: CInts
    ) -> None: ...
