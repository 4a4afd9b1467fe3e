"""A study: measurements, samples and annotation, joined by ID."""

from __future__ import annotations

import copy
import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from netewas.arguments import check_choice, check_number
from netewas.audit import Audit, examples
from netewas.errors import InputError
from netewas.io.annotation import read_probe_list
from netewas.io.gene_positions import read_gene_positions
from netewas.io.genome_build import genome_build_of
from netewas.io.matrix import read_matrix
from netewas.io.named import is_human_array, load_annotation, load_start_sites, load_symbols
from netewas.io.resources.catalog import organism_of
from netewas.io.samples import read_sample_map, read_samples
from netewas.model.gaps import fill_gaps
from netewas.model.trait import Trait
from netewas.study import features, sample_columns, scales, sequencing
from netewas.study.annotation import in_regions, join_annotation, locate_probes
from netewas.study.assay import Assay
from netewas.study.cell_fractions import estimate_fractions, read_cell_reference
from netewas.study.cohort import Cohort
from netewas.study.gene_positions import join_gene_positions
from netewas.study.measuring import describe_samples, measure
from netewas.study.modelling import Inferred, ModelColumns, build_design, find_people
from netewas.study.traits import TraitChoice


@dataclass(frozen=True)
class StudyOptions:
    """The options that shape a study, other than its files and its model's columns."""

    keep_sex_chromosomes: bool
    sample_id: str | None
    categorical: list[str]
    gene_column: str | None
    max_missing: float
    detection_p: float
    numeric: list[str] = field(default_factory=list)


class Study:
    """Methylation and a trait, joined by ID to everything known about the samples and the CpGs.

    Every table is a DataFrame or the path of a file; ``docs/inputs.md`` lists the formats. The
    order of rows and columns never matters, and no input is modified.

    Parameters
    ----------
    methylation : DataFrame, path or AnnData
        CpGs × samples, or the transpose, or a folder with a file for each sample. An accession
        such as "GSE42861" downloads that series from GEO.
    samples : DataFrame, path or None
        One row for each sample. None takes the table in a GEO series matrix or an AnnData.
    status : str, optional
        The column of ``samples`` with two classes, three or more groups, or events.
    case, control : str or number, optional
        The labels of two classes, or of an event and of censoring. ``control`` is needed if there
        are more; other samples are left out. Without ``case``, all groups are compared.
    trait : str, optional
        In place of ``status``: a column of numbers, such as age.
    time : str, optional
        The column with each sample's time to its event or censoring, for survival.
    annotation : DataFrame or path, optional
        A manifest, or the columns ``cpg`` and ``gene`` with ``region``, ``chr`` and ``pos``
        where known. "27k", "450k", "epic", "epicv2", "msa" or "mouse" downloads that array's.
    expression : DataFrame, path or AnnData, optional
        Genes × samples, or the transpose. Only samples with both assays are kept.
    covariates : sequence of str
        Columns of ``samples`` to adjust for. Samples that lack a value are left out.
    pairs : str, optional
        The column of ``samples`` that names each sample's patient or matched set.
    sample_map : DataFrame, path or mapping, optional
        The names that one sample has in the different inputs, one row for each sample.
    keep_sex_chromosomes : bool
        Whether to keep CpGs on X and Y.
    sample_id : str, optional
        The column of ``samples`` with the IDs. By default, the one that matches best.
    categorical, numeric : sequence of str
        Covariates to take as categories, and as numbers. By default, text and whole numbers with 3
        to 10 values are categories.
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
    max_missing : float
        A feature is dropped if it misses more than this share of any class.
    detection_p : float
        Where a file has detection p-values, values with a larger one count as missing.
    on_disk : bool
        Whether to keep the matrices in mapped temporary files, so that they may be larger than
        memory. A DataFrame over a memory-mapped array is always kept so.

    Attributes
    ----------
    samples : DataFrame
        The kept samples, sorted by ID. Every array has its samples in this order.
    design : Design
        The trait, the covariates and the subjects, as the analyses read them.
    covariate_names : tuple of str
    pairs_column : str or None
    methylation : Assay
    expression : Assay or None
    annotation : DataFrame or None
        ``gene cpg site region chr pos``, one row for each pair, sorted by gene and CpG. ``site``
        is the CpG's row in ``methylation.values``.
    probes : DataFrame
        ``chr pos`` of every row of ``methylation.values``, where the annotation has them.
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
    """

    def __init__(
        self,
        methylation: Any,
        samples: Any,
        *,
        status: str | None = None,
        case: object = None,
        control: object = None,
        trait: str | None = None,
        time: str | None = None,
        annotation: Any = None,
        expression: Any = None,
        covariates: Sequence[str] = (),
        pairs: str | None = None,
        sample_map: Any = None,
        keep_sex_chromosomes: bool = False,
        sample_id: str | None = None,
        categorical: Sequence[str] = (),
        numeric: Sequence[str] = (),
        cell_reference: Any = None,
        exclude_probes: Any = None,
        gene_column: str | None = None,
        gene_map: Any = None,
        gene_positions: Any = None,
        genome_build: str | None = None,
        methylation_scale: str = "auto",
        expression_scale: str = "auto",
        max_missing: float = 0.2,
        detection_p: float = 0.01,
        on_disk: bool = False,
    ) -> None:
        check_choice("methylation_scale", methylation_scale, scales.METHYLATION_SCALES)
        check_choice("expression_scale", expression_scale, scales.EXPRESSION_SCALES)
        max_missing = check_number("max_missing", max_missing, 0, 1)
        detection_p = check_number("detection_p", detection_p, 0, 1)
        audit = self.audit = Audit()
        choice = TraitChoice(status, case, control, trait, time)

        # The small inputs come first, so that a mistake in one is found before the long read.
        table = None if samples is None else read_samples(samples, choice.columns[0], audit)
        if table is not None:
            for name in [*choice.columns, *_names(covariates), *_names(pairs)]:
                if name not in ("tcga_tissue", "tcga_patient", table.index.name):
                    sample_columns.find_column(table, name, "the trait, a covariate or the pairs")
        aliases = None if sample_map is None else read_sample_map(sample_map, audit)
        probes = None if annotation is None else load_annotation(annotation, gene_column, audit)
        self.genome_build = genome_build_of(annotation, genome_build)
        excluded = None if exclude_probes is None else read_probe_list(exclude_probes, audit)
        symbols = load_symbols(gene_map, is_human_array(annotation), audit)
        loci = None if gene_positions is None else read_gene_positions(gene_positions, audit)
        loci = load_start_sites(annotation) if loci is None else loci
        self.organism = organism_of(annotation)
        reference = None if cell_reference is None else read_cell_reference(cell_reference, audit)
        matrices = {
            assay: read_matrix(
                source, assay, audit, detection_p=detection_p, on_disk=on_disk, samples=table
            )
            for assay, source in (("methylation", methylation), ("expression", expression))
            if source is not None or assay == "methylation"
        }
        table = matrices["methylation"].samples if table is None else table
        if table is None:
            raise InputError(f"{matrices['methylation'].name} holds no sample table. Give one.")
        if sample_id is not None and sample_id != table.index.name:
            sample_id = sample_columns.find_column(table, sample_id, "the sample IDs")

        cohort = Cohort(table, matrices, sample_id, aliases, audit)
        self.covariate_names = tuple(
            dict.fromkeys(
                sample_columns.find_column(cohort.table, name, "a covariate")
                for name in _names(covariates)
            )
        )
        trait_of_all, labelled = choice.read(cohort, audit), cohort.table
        for name in self.covariate_names:
            cohort.keep(sample_columns.has_value(cohort.table[name]), f"without covariate {name!r}")
        self.trait: Trait = cohort.narrow(trait_of_all, labelled.index)
        probes = sequencing.with_positions(probes, cohort.matrices["methylation"].features)
        selections = {
            "methylation": features.select_probes(
                cohort.matrices["methylation"], probes, excluded, keep_sex_chromosomes, audit
            )
        }
        if expression is not None:
            selections["expression"] = features.select_genes(
                cohort.matrices["expression"], symbols, audit
            )
        asked = {"methylation": methylation_scale, "expression": expression_scale}
        assays, versions, self.trait = measure(
            cohort, self.trait, selections, asked, max_missing, audit
        )
        self.samples: pd.DataFrame = cohort.table
        self.methylation: Assay = assays["methylation"]
        self.expression: Assay | None = assays.get("expression")

        kinds = [
            self._among_covariates(categorical, "categorical"),
            self._among_covariates(numeric, "numeric"),
        ]
        if both := set(kinds[0]) & set(kinds[1]):
            raise InputError(f"{examples(both)} cannot be both categorical and numeric.")
        self.options = StudyOptions(
            bool(keep_sex_chromosomes),
            sample_id,
            kinds[0],
            gene_column,
            max_missing,
            detection_p,
            kinds[1],
        )
        self.pairs_column = self._choose_pairs(pairs)
        fractions = None
        if reference is not None:
            fractions = estimate_fractions(reference, self.methylation, audit).set_axis(
                self.samples.index
            )
        people = find_people(self.methylation, self.trait, self.samples.index)
        self._inferred = Inferred(people, versions, fractions)
        self._build_design(audit)
        for assay in assays.values():
            fill_gaps(self.design, assay.values, assay.imputed)
        self.probes = locate_probes(probes, self.methylation.ids)
        self.annotation: pd.DataFrame | None = None
        if annotation is not None and probes is not None:
            self.annotation = join_annotation(probes, self.methylation.ids, symbols, audit)
        self.gene_positions: pd.DataFrame | None = None
        if loci is not None:
            self.gene_positions = join_gene_positions(loci, symbols, self.annotation, audit)
            if annotation is None and probes is not None:
                ids = self.methylation.ids
                probes = sequencing.genes_by_position(ids, self.probes, self.gene_positions, audit)
                self.annotation = join_annotation(probes, ids, None, audit)
        describe_samples(self.samples, self.trait, assays, audit)
        pa.default_memory_pool().release_unused()  # Arrow would keep what the analysis needs

    def _among_covariates(self, names: Sequence[str], option: str) -> list[str]:
        found = [sample_columns.find_column(self.samples, name, option) for name in _names(names)]
        if others := set(found) - set(self.covariate_names):
            raise InputError(
                f"{option} names {examples(others)}, which is not in covariates. Add it there."
            )
        return found

    def _choose_pairs(self, pairs: str | None) -> str | None:
        if pairs is not None:
            return sample_columns.find_column(self.samples, pairs, "the pairs")
        if (
            "tcga_patient" in self.samples
            and self.samples["tcga_patient"].dropna().duplicated().any()
        ):
            self.audit.note("Some TCGA patients have several samples, which are kept together.")
            return "tcga_patient"
        return None

    def _build_design(self, audit: Audit) -> None:
        columns = ModelColumns(
            self.covariate_names, self.options.categorical, self.options.numeric, self.pairs_column
        )
        self.design = build_design(
            self.samples, self.trait, columns, self._inferred, self.methylation, audit
        )

    @property
    def n_samples(self) -> int:
        """The number of kept samples."""
        return len(self.samples)

    @property
    def status(self) -> np.ndarray:
        """Each sample's value of the trait: True for a case, a group's place, or a number.

        For survival it has two columns, the time and 1 for an event.
        """
        return self.trait.values

    @property
    def covariates(self) -> np.ndarray:
        """Samples × q: centred, without an intercept, and of full rank together with one."""
        return self.design.covariates

    @property
    def cell_fractions(self) -> pd.DataFrame | None:
        """Samples × cell types, if the study has a cell reference."""
        return self._inferred.cell_fractions

    @property
    def n_array_versions(self) -> int:
        return int(self._inferred.versions.max() + 1)

    def in_regions(self, regions: str | Iterable[str]) -> np.ndarray:
        """Which rows of ``annotation`` lie in any of the regions.

        Parameters
        ----------
        regions : str or iterable of str
            Words such as "TSS200" or "Body". "promoter" is TSS1500, TSS200, 5'UTR and 1stExon.
        """
        if self.annotation is None:
            raise InputError("Choosing regions needs an annotation. Give the study one.")
        return in_regions(self.annotation, regions)

    def with_status(self, status: ArrayLike) -> Study:
        """The same study with other values in place of `status`. The matrices are shared."""
        study = copy.copy(self)
        study.trait = self.trait.with_values(status)
        study.trait.require_enough(self.samples.index)
        study.samples = self.samples.assign(**study.trait.as_columns())
        study.audit = self.audit + Audit(notes=[f"Labels were replaced: {study.trait.describe()}."])
        study._build_design(Audit())
        study.methylation = self.methylation.with_trait(study.trait)
        study.expression = self.expression and self.expression.with_trait(study.trait)
        return study

    def subset(self, sample_positions: ArrayLike) -> Study:
        """The study of some samples, given as distinct positions or as a mask.

        The samples stay sorted by ID. The features and their imputed values stay as they are, so
        a feature may be constant in the subset.
        """
        try:
            chosen = np.sort(np.arange(self.n_samples)[np.asarray(sample_positions)], axis=None)
        except IndexError as error:
            raise InputError(f"These are not positions among the samples: {error}.") from None
        if (np.diff(chosen) == 0).any():
            raise InputError("A subset cannot hold a sample twice.")
        study = copy.copy(self)
        study.samples, study.trait = self.samples.iloc[chosen], self.trait.take(chosen)
        study.trait.require_enough(study.samples.index)
        study._inferred = self._inferred.take(chosen)
        study.audit = self.audit + Audit(notes=[f"A subset was taken: {study.trait.describe()}."])
        before = self.audit.counts["samples"]
        n_outside = before.dropped.get("outside the subset", 0) + self.n_samples - len(chosen)
        study.audit.count(
            "samples", before.given, before.dropped | {"outside the subset": n_outside}
        )
        study.methylation = self.methylation.subset(chosen, study.trait)
        study.expression = self.expression and self.expression.subset(chosen, study.trait)
        study._build_design(study.audit)
        return study

    def _summary(self) -> dict[str, str]:
        summary = {
            "samples": self.trait.describe(),
            "methylation": f"{len(self.methylation.ids):,} CpGs ({self.methylation.scale})",
        }
        if self.annotation is not None:
            summary["annotation"] = f"{self.annotation['gene'].nunique():,} genes"
        if self.expression is not None:
            summary["expression"] = f"{len(self.expression.ids):,} genes ({self.expression.scale})"
        if self.covariate_names:
            summary["covariates"] = ", ".join(self.covariate_names)
        if self.pairs_column is not None:
            summary["pairs"] = f"{self.design.subjects.max() + 1:,} subjects by {self.pairs_column}"
        if self.audit.warnings:
            summary["warnings"] = f"{len(self.audit.warnings)}, in .audit"
        return summary

    def __repr__(self) -> str:
        return "\n".join(["Study", *(f"  {key}: {text}" for key, text in self._summary().items())])

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{key}</th><td style='text-align:left'>{html.escape(text)}</td></tr>"
            for key, text in self._summary().items()
        )
        return (
            f"<table><caption>Study</caption>{rows}</table><details><summary>Audit</summary>"
            f"<pre>{html.escape(str(self.audit))}</pre></details>"
        )


def check_study(study: Any) -> None:
    if not isinstance(study, Study):
        raise InputError(f"The study must be a netewas.Study; got {type(study).__name__}.")


def _names(columns: str | Iterable[str] | None) -> list[str]:
    if columns is None:
        return []
    return [str(name) for name in columns] if pd.api.types.is_list_like(columns) else [str(columns)]
