"""The record of a run: what was compared, with which settings, and what was found.

``docs/output.md`` explains every field. Defaults are what a record of format version 1 implies.
"""

from functools import cache
from importlib.metadata import version
from platform import python_version
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import msgspec
from msgspec import UNSET, Struct, UnsetType

from netewas.audit import Audit
from netewas.model.resampling.selections import Convergence
from netewas.study.network import NetworkOptions
from netewas.study.study import Study, StudyOptions

METHODS = ("adaptive", "published")


class StudyRecord(Struct, frozen=True, kw_only=True):
    status: str
    kind: str = "two classes"
    case: str | None = None
    control: str | None = None
    n_cases: int | None = None
    n_controls: int | None = None
    time: str | None = None
    n_samples: int | None = None
    n_subjects: int | None = None
    #: The names of the trait's classes; for groups, their labels.
    classes: list[str] = []
    comparison: str
    covariates: list[str]
    pairs: str | None
    #: Whether the trait is compared within subjects only.
    within_subjects: bool | None = None
    n_downweighted: int = 0
    methylation_scale: str
    #: Whether methylation is modelled as M values, converted or as given.
    m_values: bool | None = None
    genome_build: str | None = None
    expression_scale: str | None
    depth_corrected: bool | None = None
    n_array_versions: int = 1
    #: For each class, each cell type's mean fraction.
    cell_fractions: dict[str, dict[str, float]] | None = None
    options: StudyOptions | None = None

    @classmethod
    def of(cls, study: Study) -> Self:
        expression, fractions, by_class = study.expression, study.cell_fractions, None
        weights = study.design.weights
        if fractions is not None:
            classes = study.trait.classes.items()
            by_class = {name: fractions[members].mean().to_dict() for name, members in classes}
        return cls(
            **study.trait.record(),
            kind=study.trait.kind,
            n_samples=study.n_samples,
            n_subjects=study.design.subjects.max() + 1,
            classes=list(study.trait.classes),
            within_subjects=study.design.is_paired,
            n_downweighted=0 if weights is None else (weights < 1).sum(),
            m_values=study.methylation.has_beta_scale,
            genome_build=study.genome_build,
            n_array_versions=study.n_array_versions,
            cell_fractions=by_class,
            comparison=study.trait.describe(),
            covariates=list(study.covariate_names),
            pairs=study.pairs_column,
            methylation_scale=study.methylation.scale,
            expression_scale=expression.scale if expression else None,
            depth_corrected=expression.depth_corrected if expression else None,
            options=study.options,
        )


class Settings(Struct, frozen=True, kw_only=True):
    #: Names the part of the report that describes this analysis.
    analysis: ClassVar[str]

    method: str
    #: The false discovery rate at which findings are counted.
    fdr: float = 0.1

    @property
    def adaptive(self) -> bool:
        return self.method == "adaptive"

    @property
    def uses_expression(self) -> bool:
        return self.analysis == "paths" or self.method in ("nsrrr", "correlation")


class GeneSettings(Settings, frozen=True, kw_only=True):
    analysis = "genes"

    reducer: str
    model: str
    alphas: list[float]
    largest_size: int | None
    broad_share: float
    n_subsamples: int
    threshold: float | None
    seed: int
    linked_only: bool
    regions: list[str] | None
    n_factors: int = 0
    test: str = "mean"
    min_delta: float = 0.0
    #: Whether variances were moderated and could differ by class. In version 1 they were pooled.
    moderated: bool = False
    network: bool
    network_options: NetworkOptions | None = None
    #: In version 1 only: principal components of the raw values that were adjusted for.
    remove_components: int | UnsetType = UNSET


FactorReason = Literal[
    "estimated",
    "requested",
    "none found",
    "too few features",
    "as large as in tumours",
    "determine the trait",
]


class FactorFindings(Struct, frozen=True):
    n_estimated: int
    adjusted: bool
    reason: FactorReason
    share_of_trait: float | None
    size_in_beta: float | None
    n_called_with_factors: int | None
    n_called_without_factors: int | None


class NetworkFindings(Struct, frozen=True):
    helped: bool
    p_value: float
    n_called_without_network: int
    #: Whether it weighted the q-values. Version 1 did so whenever it helped.
    weighted: bool | None = None


SourceName = Literal["network", "correlation", "mean and variance", "region", "gene scores"]


class Source(Struct, frozen=True):
    """A predictor of the genes' statistics, as held-out samples judged it."""

    name: SourceName
    #: 0 if it was left out.
    weight: float
    #: The share of one half-sample's leading genes that held in the other half. With the source it
    #: is None if the halves agreed too little to try any.
    held_with: float | None
    held_without: float


class StabilityFindings(Struct, frozen=True):
    threshold: float
    n_stable: int
    mean_selected: float
    meinshausen_buehlmann: float | None
    shah_samworth: float | None


class GeneFindings(Struct, frozen=True, kw_only=True):
    n_genes_called: int
    n_sites_called: int
    n_pathways_called: int | None
    inflation: float
    network: NetworkFindings | None
    stability: StabilityFindings | None
    n_loci_called: int | None = None
    n_regions_called: int | None = None
    n_genotype_like_called: int = 0
    factors: FactorFindings | None = None
    inflation_without_factors: float | None = None
    sources: list[Source] = []


class Penalties(Struct, frozen=True):
    """Medians over the half-samples."""

    chosen_by: str
    gene_penalty: float | None = msgspec.field(name="lambda")
    alpha: float | None = None
    beta: float | None = None


class PathSettings(Settings, frozen=True, kw_only=True):
    analysis = "paths"

    threshold: float
    top: int
    n_subsamples: int
    n_permutations: int
    seed: int
    screen: int | None
    genes_per_fit: int | None
    sites_per_gene: int | None
    max_leading: int
    #: None in version 1, which had no cis paths.
    window: int | None = None
    #: The hidden factors of the methylation and of the expression that CpG → gene is tested given.
    n_factors: int
    n_expression_factors: int = 0
    genomic_control: bool = False
    l1_share: float
    u: float
    v: float
    model: str
    within_status: bool
    network: bool
    network_options: NetworkOptions | None = None
    penalties: Penalties


class CisCounts(Struct, frozen=True, kw_only=True):
    n_significant: int
    n_pairs: int
    #: Expressed genes without a cis CpG.
    n_genes_apart: int
    has_positions: bool


class PathCounts(Struct, frozen=True, kw_only=True):
    n_paths: int
    n_stable: int
    n_significant: int
    cis: CisCounts | None = None
    #: Of the expression, in gene → status.
    factors: FactorFindings | None = None
    network: NetworkFindings | None = None
    sources: list[Source] = []
    n_genes_called: int | None = None
    fdr: float
    n_leading_genes: int
    n_stable_genes: int
    mean_genes_selected: float | None
    mean_sites_selected: float | None
    false_genes_bound: float | None
    false_sites_per_gene_bound: float | None


class RivalSettings(Settings, frozen=True, kw_only=True):
    """The options of all the rival methods; each has its own few."""

    analysis = "rival"

    n_subsamples: int | UnsetType = UNSET
    n_permutations: int | UnsetType = UNSET
    seed: int | UnsetType = UNSET
    model: str | UnsetType = UNSET
    graph: str | UnsetType = UNSET
    alpha: float | UnsetType = UNSET
    max_q: float | UnsetType = UNSET
    max_components: int | UnsetType = UNSET
    n_components: int | UnsetType = UNSET
    margin: float | UnsetType = UNSET
    n_sites: int | UnsetType = UNSET
    n_genes: int | UnsetType = UNSET
    rank: int | UnsetType = UNSET
    smoothing: float | UnsetType = UNSET


class NoFindings(Struct, frozen=True):
    """A rival method's tables are all that it finds."""


class Versions(Struct, frozen=True):
    netewas: str
    numpy: str
    scipy: str
    pandas: str
    python: str

    @classmethod
    @cache
    def installed(cls) -> Self:
        return cls(*map(version, ("netewas", "numpy", "scipy", "pandas")), python_version())  # type: ignore[call-arg]


S = TypeVar("S", bound=Settings)
F = TypeVar("F")


class RunRecord(Struct, Generic[S, F], frozen=True):
    versions: Versions
    settings: S
    study: StudyRecord
    audit: Audit
    convergence: Convergence
    findings: F

    @classmethod
    def of(
        cls, study: Study, audit: Audit, settings: S, convergence: Convergence, findings: F
    ) -> Self:
        """With plain Python values only, so that it loads back equal."""
        versions = Versions.installed()
        record = cls(versions, settings, StudyRecord.of(study), audit, convergence, findings)
        kind: Any = cls
        return msgspec.convert(record.to_mapping(), kind[type(settings), type(findings)])

    def to_mapping(self) -> dict[str, Any]:
        """As JSON holds it: a number that is not finite is None."""
        return msgspec.json.decode(msgspec.json.encode(self, enc_hook=lambda value: value.tolist()))
