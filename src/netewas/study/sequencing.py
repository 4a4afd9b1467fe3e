"""CpGs that are named by their position, as sequencing gives them, and the genes they lie in."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from netewas.audit import Audit, examples
from netewas.errors import InputError
from netewas.io.annotation import PROMOTER_REACH, annotation_table
from netewas.io.cells import labels, positions
from netewas.io.positions import contig_offsets, locate_sites, split_position_ids


def with_positions(annotation: pa.Table | None, ids: pa.Array) -> pa.Table | None:
    """The annotation, with a row for each of ``ids`` that holds a position and has none in it."""
    if (found := split_position_ids(ids)) is None:
        return annotation
    own = annotation_table(ids, chromosomes=found[0], positions=found[1])
    if annotation is None:
        return own
    rows = locate_sites(annotation["cpg"], ids)
    renamed = pc.if_else(rows >= 0, ids.take(rows.clip(0)), annotation["cpg"])
    annotation = annotation.set_column(0, "cpg", renamed)
    located = annotation["cpg"].filter(~np.isnan(annotation["pos"].to_numpy())).combine_chunks()
    return pa.concat_tables([annotation, own.filter(positions(ids, located) < 0)])


def genes_by_position(
    cpgs: pd.Index, probes: pd.DataFrame, genes: pd.DataFrame, audit: Audit
) -> pa.Table:
    """An annotation that gives each CpG the genes that it lies in, or just upstream of."""
    written = labels(probes["chr"])
    own, offset = contig_offsets(written, genes["chr"])
    pos = probes["pos"].to_numpy(float, na_value=np.nan)
    keys = np.where(own >= 0, own + np.nan_to_num(pos).astype(np.int64), -1)
    order = np.argsort(keys)
    start, end, strand = (genes[column].to_numpy() for column in ("start", "end", "strand"))
    # A gene whose strand is unknown may start at either end.
    low = np.maximum(start - PROMOTER_REACH * (strand != "-"), 1)
    high = end + PROMOTER_REACH * (strand != "+")
    first = np.searchsorted(keys[order], offset + low)
    sizes = np.searchsorted(keys[order], offset + high, "right") - first
    if not sizes.any():
        raise InputError(
            f"No CpG lies in a gene. The CpGs are {examples(cpgs, 3)}, and the genes are on "
            f"{examples(genes['chr'])}. Give gene positions of the same species and genome build."
        )
    gene = np.repeat(np.arange(len(genes)), sizes)
    site = order[np.arange(len(gene)) + np.repeat(first - np.cumsum(sizes) + sizes, sizes)]
    distance = np.abs(pos[site] - np.where(strand == "-", end, start)[gene])
    region = np.where((strand == "")[gene], 0, np.where(distance <= PROMOTER_REACH, 1, 2))
    audit.note(
        f"A CpG belongs to the genes that it lies in, or within {PROMOTER_REACH:,} bases upstream "
        "of. That the CpGs and the gene positions are on one genome build cannot be checked."
    )
    return annotation_table(
        labels(cpgs).take(site),
        labels(genes["gene"]).take(gene),
        pa.array(["", "Promoter", "Body"]).take(region),
        written.take(site),
        pos[site],
    )
