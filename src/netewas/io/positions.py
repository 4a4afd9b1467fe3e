"""Places on the genome: chromosomes, positions, and the IDs such as chr1:1000 that hold both."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from netewas.io.cells import as_numpy, blank_missing, column_key, matches
from netewas.io.table_base import Table

#: In bases. The longest human genes span 2.5 million.
LONGEST_GENE = 3_000_000
#: The columns of sesame and UCSC whose first base is 0, as `column_key` gives them.
COUNTED_FROM_ZERO = ("cpgbeg", "chromstart", "txstart")
# chr1:1000, and as methylKit, bsseq and others write it: chr1.1000, chr1_1000_1001, 1:1000:+.
_POSITION_ID = (
    r"^(?:(?P<named>(?i:chr)[0-9A-Za-z]+)[._-]|(?P<bare>\d\d?|[XY])_|(?P<any>[\w.]+):)"
    r"(?P<pos>\d{1,15})(?:[-_.:]\d+)?(?:[_:][-+*])?$"
)


def standard_chromosomes(text: pa.Array) -> pa.Array:
    """Every spelling of a chromosome as "chr7" or "chrX"; "" for a probe that is not mapped."""
    encoded = pc.dictionary_encode(text)
    bare = [re.sub(r"^CHR|[.,]0+$", "", name.upper()) for name in encoded.dictionary.to_pylist()]
    bare = [{"23": "X", "24": "Y", "0": "", "*": ""}.get(name, name) for name in bare]
    return pa.array([name and f"chr{name}" for name in bare], pa.string()).take(encoded.indices)


def read_positions(table: Table, cells: pa.Array, lines: np.ndarray, column: int) -> np.ndarray:
    """A column's cells as positions that count from 1, with NaN where there is none."""
    grouped = matches(cells, r"^\d{1,3}([,.' ]\d{3})+$")  # a position has no decimals
    digits = pc.replace_substring_regex(cells.filter(grouped), r"\D", "")
    plain = pc.replace_with_mask(cells, grouped, digits)
    position = np.floor(table.numbers(plain, lines, [column])[:, 0])
    position += column_key(table.columns[column]) in COUNTED_FROM_ZERO
    return np.where((position > 0) & (position < 2**53), position, np.nan)


def position_ids(chromosomes: pa.Array, positions: np.ndarray) -> pa.Array:
    """IDs such as chr1:1000, and "" where either part is missing."""
    unknown = np.isnan(positions) | ~matches(blank_missing(chromosomes), ".")
    digits = pa.array(np.nan_to_num(positions).astype(np.int64), mask=unknown).cast(pa.string())
    return pc.binary_join_element_wise(chromosomes, digits, ":").fill_null("")


def split_position_ids(ids: pa.Array) -> tuple[pa.Array, np.ndarray] | None:
    """Each ID's chromosome as written and its position; None unless most IDs hold them."""
    if not matches(ids[:: max(1, len(ids) // 1000)], _POSITION_ID).mean() > 0.5:
        return None
    found = pc.extract_regex(ids, _POSITION_ID)
    *spellings, digits = (pc.struct_field(found, key) for key in ("named", "bare", "any", "pos"))
    chromosomes = pc.binary_join_element_wise(*spellings, "").fill_null("")
    return chromosomes, as_numpy(digits.cast(pa.float64()))
