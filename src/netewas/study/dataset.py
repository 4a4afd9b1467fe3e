"""A dataset: measurements, samples and annotation, read once and joined by ID."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from netewas.arguments import check_choice, check_number
from netewas.audit import Audit
from netewas.errors import InputError
from netewas.io.annotation import read_probe_list
from netewas.io.cells import labels, matches
from netewas.io.counts.joining import CountMatrix
from netewas.io.counts.source import read_counts
from netewas.io.gene_positions import read_gene_positions
from netewas.io.genome_build import genome_build_of
from netewas.io.matrix import read_matrix
from netewas.io.named import is_human_array, load_annotation, load_start_sites, load_symbols
from netewas.io.resources.catalog import organism_of
from netewas.io.samples import read_sample_map, read_samples
from netewas.study import features, reads, scales, sequencing
from netewas.study.annotation import join_annotation, locate_probes
from netewas.study.cell_fractions import estimate_fractions, read_cell_reference
from netewas.study.cohort import Cohort
from netewas.study.gene_positions import join_gene_positions
from netewas.study.joined import Inferred, JoinedData
from netewas.study.matching import sample_keys
from netewas.study.measuring import measure
from netewas.study.sample_columns import as_names, find_column
from netewas.study.sample_quality import find_repeats
from netewas.study.sample_rows import row_names
from netewas.study.selection import missing_limit
from netewas.vocabulary import EXPRESSION, METHYLATION, UNKNOWN

if TYPE_CHECKING:
    from netewas.study.study import Study


@dataclass(frozen=True)
class ReadingOptions:
    """The options that shape a dataset, other than its files."""

    keep_sex_chromosomes: bool
    sample_id: str | None
    gene_column: str | None
    max_missing: float | None
    detection_p: float


class Dataset(JoinedData):
    """Methylation, joined by ID to everything known about the samples and the CpGs.

    It has no trait. `study` asks a question of it, and any number of studies share its memory.
    Every table is a DataFrame or the path of a file; ``docs/inputs.md`` lists the formats. The
    order of rows and columns never matters, and no input is modified.

    Parameters
    ----------
    methylation : DataFrame, path or AnnData
        CpGs × samples, or the transpose, or a folder with a file for each sample. An accession
        such as "GSE42861" downloads that series from GEO. Read counts are a folder, a pair of
        matrices (the methylated reads, then the depth), or the name of the column of ``samples``
        that lists the files; None finds that column. See ``docs/sequencing.md``.
    samples : DataFrame, path or None
        One row for each sample. None takes the table in a GEO series matrix or an AnnData.
    annotation : DataFrame or path, optional
        A manifest, or the columns ``cpg`` and ``gene`` with ``region``, ``chr`` and ``pos``
        where known. "27k", "450k", "epic", "epicv2", "msa" or "mouse" downloads that array's.
    expression : DataFrame, path or AnnData, optional
        Genes × samples, or the transpose. Only samples with both assays are kept. Without
        ``methylation`` it takes that place, for `ewas` and `rank_genes`.
    sample_map : DataFrame, path or mapping, optional
        The names that one sample has in the different inputs, one row for each sample.
    keep_sex_chromosomes : bool
        Whether to keep CpGs on X and Y.
    sample_id : str, optional
        The column of ``samples`` with the IDs. By default, the one that matches best.
    cell_reference : DataFrame or path, optional
        CpGs × cell types of beta values. The estimated cell fractions become covariates.
    exclude_probes : path or sequence of str, optional
        Probes to leave out.
    gene_column : str, optional
        The annotation's column of genes, such as "GencodeV41_Name".
    gene_map : DataFrame, path, mapping or "hgnc", optional
        Gene IDs and the symbols to use for them, in the annotation and the expression.
    gene_positions : DataFrame or path, optional
        A GTF, GFF3 or BED file, or the columns ``gene``, ``chr``, ``start`` and ``end``, on the
        annotation's genome build. Without an annotation, CpGs that are named by their position
        get the genes that they lie in.
    genome_build : str, optional
        The build of the annotation's positions, such as "hg19", for the report's links to a genome
        browser. It is needed only if the annotation does not state it.
    methylation_scale : {"auto", "beta", "percent", "as-given"}
    expression_scale : {"auto", "counts", "as-given"}
        What the values are. "auto" decides from their range, and the audit says how.
    max_missing : float, optional
        A study drops a feature that misses more than this share of any of its classes. By default
        0.2, or twice the share that the typical feature misses, up to 0.5.
    depth : DataFrame or path, optional
        A matrix of read depths. ``methylation`` is then the matrix of methylated reads.
    min_depth, max_depth : int
        Values from fewer reads, or from more, count as missing. By default every read counts,
        and the highest depth is ten times the sample's ninth decile.
    detection_p : float
        Where a file has detection p-values, values with a larger one count as missing.
    on_disk : bool
        Whether to keep the matrices in mapped temporary files, so that they may be larger than
        memory. A DataFrame over a memory-mapped array is always kept so.
    required_columns : sequence of str
        Columns of ``samples`` that the studies will need. A missing one is refused before the
        matrix is read, and the first marks the header of a table that has lines above it.

    Attributes
    ----------
    samples : DataFrame
        The samples that every matrix has, sorted by ID. Every array has them in this order.
    methylation : Assay
    expression : Assay or None
    annotation : DataFrame or None
        ``gene cpg site region chr pos``, one row for each pair, sorted by gene and CpG. ``site``
        is the CpG's row in ``methylation``.
    probes : DataFrame
        ``chr pos`` of every row of ``methylation``, where the annotation has them.
    gene_positions : DataFrame or None
        ``gene gene_id chr start end strand``, counted from 1, for every gene that was given.
    genome_build : str or None
        By UCSC's name, if the annotation or the option states it.
    organism : int
        The NCBI taxonomy ID of the annotation's species: 9606 unless it is "mouse".
    audit : Audit
        What was read, matched and dropped.

    Raises
    ------
    InputError
        If an input cannot be read or joined without guessing.

    Examples
    --------
    >>> values = pd.DataFrame(np.random.default_rng(0).random((5, 30))).add_prefix("S")
    >>> sheet = pd.DataFrame({"smoker": [0, 1] * 15, "age": range(30)}, values.columns)
    >>> data = Dataset(values.rename("cg{:08}".format), sheet)
    >>> data.study(status="smoker", case=1, covariates=["age"]).n_samples
    30
    >>> data.study(trait="age", where={"smoker": 0}).n_samples
    15
    """

    def __init__(
        self,
        methylation: Any = None,
        samples: Any = None,
        *,
        annotation: Any = None,
        expression: Any = None,
        sample_map: Any = None,
        keep_sex_chromosomes: bool = False,
        sample_id: str | None = None,
        cell_reference: Any = None,
        exclude_probes: Any = None,
        gene_column: str | None = None,
        gene_map: Any = None,
        gene_positions: Any = None,
        genome_build: str | None = None,
        methylation_scale: str = "auto",
        expression_scale: str = "auto",
        max_missing: float | None = None,
        depth: Any = None,
        min_depth: int = 1,
        max_depth: int | None = None,
        detection_p: float = 0.01,
        on_disk: bool = False,
        required_columns: Sequence[str] = (),
    ) -> None:
        check_choice("methylation_scale", methylation_scale, scales.METHYLATION_SCALES)
        check_choice("expression_scale", expression_scale, scales.EXPRESSION_SCALES)
        if max_missing is not None:
            max_missing = check_number("max_missing", max_missing, 0, 1)
        detection_p = check_number("detection_p", detection_p, 0, 1)
        limits = reads.DepthLimits(min_depth, max_depth)
        audit = self.audit = Audit()
        role = EXPRESSION if methylation is None and expression is not None else METHYLATION
        if role == EXPRESSION:
            _refuse_methylation_options(methylation_scale, cell_reference, exclude_probes, depth)
            methylation, expression = expression, None

        # The small inputs come first, so that a mistake in one is found before the long read.
        table = None if samples is None else _read_sheet(samples, as_names(required_columns), audit)
        aliases = None if sample_map is None else read_sample_map(sample_map, audit)
        probes = None if annotation is None else load_annotation(annotation, gene_column, audit)
        self.genome_build = genome_build_of(annotation, genome_build)
        excluded = None if exclude_probes is None else read_probe_list(exclude_probes, audit)
        symbols = load_symbols(gene_map, is_human_array(annotation), audit)
        loci = None if gene_positions is None else read_gene_positions(gene_positions, audit)
        loci = load_start_sites(annotation) if loci is None else loci
        self.organism = organism_of(annotation)
        reference = None if cell_reference is None else read_cell_reference(cell_reference, audit)
        names = {}
        if table is not None:  # the files that it lists are named by the first of these
            names = sample_keys(table, _id_column(table, sample_id)) | sample_keys(table)
        methylation, counts = methylation if depth is None else (methylation, depth), None
        if role == METHYLATION:
            counts = read_counts(methylation, samples, names, on_disk, audit)
        read = partial(read_matrix, detection_p=detection_p, on_disk=on_disk, samples=table)
        matrices = {"methylation": counts or read(methylation, role, audit)}
        if expression is not None:
            matrices["expression"] = read(expression, "expression", audit)
        if counts is None and limits != reads.DepthLimits(1, None):
            raise InputError("min_depth and max_depth need read counts, which were not given.")
        if counts is not None and methylation_scale != "auto":
            raise InputError(
                f"methylation_scale={methylation_scale!r} is for a matrix of values, and read "
                "counts were given. They are always modelled as proportions: leave it at 'auto'."
            )
        table = matrices["methylation"].samples if table is None else table
        if table is None:
            raise InputError(f"{matrices['methylation'].name} holds no sample table. Give one.")
        sample_id = _id_column(table, sample_id)

        self.options = ReadingOptions(
            bool(keep_sex_chromosomes), sample_id, gene_column, max_missing, detection_p
        )

        if role == EXPRESSION:
            audit.describe_as(EXPRESSION)
        cohort = Cohort(table, matrices, sample_id, aliases, audit)
        matrix, selections, located = cohort.matrices["methylation"], {}, None
        if role == EXPRESSION:
            selections["methylation"] = features.select_genes(matrix, symbols, audit)
        elif counts is None:
            probes = sequencing.with_positions(probes, matrix.features)
            selections["methylation"] = features.select_probes(
                matrix, probes, excluded, keep_sex_chromosomes, audit
            )
        if expression is not None:
            selections["expression"] = features.select_genes(
                cohort.matrices["expression"], symbols, audit
            )
        asked = {"methylation": methylation_scale, "expression": expression_scale}
        assays, versions = measure(cohort, selections, asked, max_missing, audit)
        if isinstance(matrix, CountMatrix):
            sites = reads.select_sites(matrix, probes, excluded, keep_sex_chromosomes, audit)
            assays["methylation"], located = reads.measure_reads(
                matrix, sites, cohort.columns["methylation"], limits, audit
            )
            if probes is not None or located is None:
                probes = sequencing.with_positions(probes, labels(assays["methylation"].ids))
        self.samples = cohort.table
        self.methylation, self.expression = assays["methylation"], assays.get("expression")
        is_known = role == EXPRESSION or self.methylation.is_methylation
        if not (is_known or scales.name_sites(matrix.features)):
            audit.describe_as(UNKNOWN)
        self.inferred = self._infer(versions, reference)
        self.probes = locate_probes(probes, self.methylation.ids) if located is None else located
        self._annotate(probes, loci, symbols)
        pa.default_memory_pool().release_unused()  # Arrow would keep what the analysis needs

    def _infer(self, versions: np.ndarray, reference: pd.DataFrame | None) -> Inferred:
        assay, fractions = self.methylation, None
        if reference is not None:
            fractions = estimate_fractions(reference, assay, self.audit).set_axis(
                self.samples.index
            )
        missing = assay.count_missing(np.ones(self.n_samples, bool)) / self.n_samples
        well_measured = assay.select(
            rows=missing <= missing_limit(self.options.max_missing, missing)
        )
        people, copies = find_repeats(well_measured)
        # Deep samples resemble each other among shallow ones, whoever they are from.
        people = copies if assay.scale in scales.OF_READS else people
        return Inferred(people, copies, versions, fractions)

    def _annotate(self, probes: pa.Table | None, loci: Any, symbols: pd.Series | None) -> None:
        ids, audit = self.methylation.ids, self.audit
        self.annotation = self.gene_positions = None
        if probes is None and not audit.vocabulary.is_methylation:
            # Each feature is a gene of its own.
            own = {"gene": ids, "cpg": ids, "site": np.arange(len(ids)), "region": None}
            self.annotation = pd.DataFrame(own).join(self.probes)
        if probes is not None and matches(probes["gene"].unique(), ".").any():
            self.annotation = join_annotation(probes, ids, self.probes, symbols, audit)
        if loci is not None:
            self.gene_positions = join_gene_positions(loci, symbols, self.annotation, audit)
            if self.annotation is None and self.probes["pos"].notna().any():
                probes = sequencing.genes_by_position(ids, self.probes, self.gene_positions, audit)
                self.annotation = join_annotation(probes, ids, self.probes, None, audit)

    def study(self, **model: Any) -> Study:
        """A question about this dataset. Nothing is read or copied again.

        Parameters
        ----------
        **model
            The options of `Study` that describe the model, such as ``status``, ``covariates``,
            ``formula`` and ``where``.
        """
        from netewas.study.study import Study

        return Study(self, **model)

    def studies(
        self,
        *,
        trait: str | Sequence[str] | None = None,
        covariate_sets: Mapping[str, Sequence[str]] | None = None,
        by: str | None = None,
        **model: Any,
    ) -> dict[str, Study]:
        """A named study for each trait, set of covariates and stratum, to give to `ewas` together.

        Parameters
        ----------
        trait : str or sequence of str, optional
            Of several, none is adjusted for itself, even if ``covariates`` names it.
        covariate_sets : mapping, optional
            Each model's covariates beyond ``covariates``, as in ``{"crude": [], "full": ["age"]}``.
        by : str, optional
            A column whose labels are analysed apart. `ewas` also tests their difference.
        **model
            The other options of `study`, which all models share.
        """
        from netewas.study.several import StudyPlan

        return StudyPlan(trait, by, covariate_sets, **model).studies(self)


def _refuse_methylation_options(scale: str, *files: Any) -> None:
    if scale != "auto" or any(file is not None for file in files):
        raise InputError(
            "cell_reference, exclude_probes, depth and methylation_scale need methylation, and "
            "only expression was given."
        )


def _id_column(table: pd.DataFrame, sample_id: str | None) -> str | None:
    if sample_id is None or sample_id == table.index.name:
        return sample_id
    return find_column(table, sample_id, "the sample IDs")


def _read_sheet(samples: Any, required: list[str], audit: Audit) -> pd.DataFrame:
    table = read_samples(samples, required[0] if required else "", audit)
    if set(required) & set(row_names(table)):  # its samples may be in columns
        return table
    for name in required:
        if name not in ("tcga_tissue", "tcga_patient", table.index.name):
            find_column(table, name, "the model")
    return table
