"""The heading and the meaning of each column of a report's tables, in the order of display."""

from typing import NamedTuple

from netewas.model.other_traits import Number
from netewas.results.effects import SCALE_NAMES, EffectTerms, mean_columns
from netewas.results.run import RunRecord
from netewas.results.tables import PathTables, Tables


class Column(NamedTuple):
    heading: str
    meaning: str


Columns = dict[str, tuple[str, str]]

_RANK = {"rank": ("Rank", "The place in this table, from 1.")}
_TESTS = {
    "p_value": ("p", "The p-value, without correction for the other rows."),
    "q_value": ("q", "The lowest false discovery rate at which this row is a finding."),
}
_OTHER_TESTS = {
    "p_value_without_factors": ("p without factors", "Not adjusted for hidden factors."),
    "q_value_without_factors": ("q without factors", "Not adjusted for hidden factors."),
    "q_value_with_factors": ("q with factors", "Adjusted for the hidden factors found."),
}
_GENOTYPE = {
    "genotype_like": (
        "Genotype-like",
        "The CpG's values fall into tight clusters, as a variant under the probe gives.",
    )
}
_ON_PATHS = {
    "path_score": ("Best path score", "The score of its best path."),
    "n_stable_paths": ("Stable paths", "The stable paths that it is on."),
}


def described(result: Tables, table: str) -> dict[str, Column]:
    """Every column that the table can have, and ``interval`` and ``position``, which join some."""
    of_table = {"genes": _genes, "sites": _sites, "dmrs": _regions, "pathways": _pathways}
    if isinstance(result, PathTables):
        of_table = {"paths": _paths, "genes": _expressed_genes, "sites": _path_sites}
    return {name: Column(*text) for name, text in (_RANK | of_table[table](result.record)).items()}


def _effects(terms: EffectTerms, where: str = "") -> Columns:
    adjusted = f"{terms.definition}{where}; adjusted as the test is."
    scale = ", on the logarithmic scale" * terms.is_ratio
    chosen = (
        "" if terms.is_signed else " It ignores that the two groups were chosen as the extremes."
    )
    return {
        "effect": (terms.name, adjusted),
        "hazard_ratio": (terms.name, adjusted),
        "se": ("SE", "The effect's standard error."),
        "interval": (
            "95% CI",
            f"The effect ± 1.96 standard errors{scale}.{chosen}",
        ),
        "effect_beta": (f"{terms.name} in beta", "The same model, fitted to beta values."),
    }


def _delta(terms: EffectTerms, where: str = "") -> Columns:
    name = "difference in means" if terms.of_spread or terms.is_ratio else terms.name.lower()
    return {"delta": (f"Unadjusted {name}", f"{terms.unadjusted}{where}; not adjusted.")}


def _genes(record: RunRecord) -> Columns:
    terms, where = EffectTerms.of(record), ", at the top CpG"
    return {
        "gene": ("Gene", "As in the annotation."),
        **_effects(terms, where),
        **_delta(terms, where),
        **_TESTS,
        "direction": (
            "Direction",
            f"Up is {terms.direction(True)}. Mixed: another CpG of the gene clearly goes the "
            "opposite way to the top CpG.",
        ),
        "top_cpg": ("Top CpG", "The gene's CpG with the strongest test."),
        "n_cpgs": ("CpGs", "The gene's CpGs in the analysis."),
        "evidence": (
            "Evidence",
            "Whether the first principal component of its CpGs, or one CpG, gave the p-value.",
        ),
        "locus": ("Same locus as", "A gene with the same top CpG. They count as one finding."),
        **_GENOTYPE,
        **_OTHER_TESTS,
        "statistic": ("Statistic", "The method's test statistic."),
        "selection_probability": (
            "Selection probability",
            "The share of half-samples in which the penalized regression selects the gene. It is "
            "not significance.",
        ),
        "score": ("Score", "Orders the genes; higher is stronger. It is not a probability."),
        "degree": ("Network degree", "The gene's neighbours in the network."),
        "network_weight": ("Network weight", "In the q-values; above 1 if the network favours it."),
        "rank_without_network": ("Rank by p", "The rank by the gene's own p-value alone."),
        "rank_without_covariates": ("Unadjusted rank", "The rank by p without any adjustment."),
    }


def _position(record: RunRecord, what: str) -> Columns:
    build = record.study.genome_build or "the annotation's genome build, which is not stated"
    return {"position": ("Position", f"Of {what}, on {build}."), "chr": ("Chr", "Chromosome.")}


def _sites(record: RunRecord) -> Columns:
    terms, scale = EffectTerms.of(record), SCALE_NAMES[record.study.methylation_scale]
    means = {
        "mean": "all samples",
        "mean_control": "censored" if terms.is_ratio else "controls",
        "mean_case": "events" if terms.is_ratio else "cases",
    }
    if not terms.is_signed:
        means = {column: group for group, column in mean_columns(record.study).items()}
    return {
        "cpg": ("CpG", "A CpG of several genes has a row for each."),
        "gene": ("Gene", "As in the annotation."),
        **_effects(terms),
        **_delta(terms),
        **_TESTS,
        **{
            column: (f"Mean, {name}", f"Of the measured methylation ({scale}); not adjusted.")
            for column, name in means.items()
        },
        **_position(record, "the CpG"),
        "pos": ("Base", "The position on the chromosome."),
        "region": ("Gene region", "Where in the gene the CpG lies, from the annotation."),
        **_GENOTYPE,
        **_OTHER_TESTS,
        "score": ("Score", "Orders the CpGs; higher is stronger."),
    }


def _regions(record: RunRecord) -> Columns:
    terms, where = EffectTerms.of(record), ", for the mean of the region's CpGs"
    return {
        **_position(record, "the first and the last CpG"),
        "start": ("Start", "The position of the first CpG."),
        "end": ("End", "The position of the last CpG."),
        **_effects(terms, where),
        **_delta(terms, where),
        "p_value": ("p", "The p-value, as if the region had been named beforehand."),
        "q_value": ("q", "Corrected for every run of CpGs that could have been chosen."),
        "n_cpgs": ("CpGs", "The CpGs from the first to the last."),
        "genes": ("Genes", "The genes of those CpGs."),
    }


def _pathways(record: RunRecord) -> Columns:
    terms = EffectTerms.of(record)
    return {
        "pathway": ("Pathway", "As in the file of gene sets."),
        "score": (
            "Enrichment score",
            "Its genes' mean normal score, less that of genes of like size and degree.",
        ),
        **_TESTS,
        "direction": ("Direction", "That of three quarters of its loci with p ≤ 0.05, or mixed."),
        "n_up": ("Up", f"Its loci with p ≤ 0.05 that are {terms.direction(True)}."),
        "n_down": ("Down", f"Its loci with p ≤ 0.05 that are {terms.direction(False)}."),
        "n_genes": ("Genes", "The pathway's genes in the analysis."),
        "n_loci": ("Loci", "Genes with the same top CpG count as one."),
        "top_genes": ("Top genes", "Its best-ranked genes."),
    }


def _paths(record: RunRecord) -> Columns:
    of_genes, of_sites = EffectTerms.of(record, expression=True), EffectTerms.of(record)
    outcome = "log hazard" if of_genes.is_ratio else "log odds"
    outcome = record.study.status if record.study.kind == Number.kind else outcome
    given = "the covariates and the trait" if record.settings.adaptive else "the covariates"
    return {
        "cpg": ("CpG", "The path runs from this CpG through the gene's expression to the trait."),
        "gene": ("Gene", "As in the expression matrix."),
        "indirect_effect": (
            "Indirect effect",
            "The gene's slope on the CpG, times its coefficient for the trait given the CpG. It is "
            f"the change in {outcome} for a rise of 1 in {of_sites.unit}.",
        ),
        "indirect_se": ("SE", "The indirect effect's standard error."),
        "interval": ("95% CI", "The indirect effect ± 1.96 of Sobel's standard errors."),
        "q_value": ("q", "The lowest false discovery rate at which both edges are findings."),
        "kind": ("Kind", "cis if the CpG is in its gene or within the window, and else trans."),
        "distance": ("Distance", "Bases from the CpG to the gene; empty between chromosomes."),
        "correlation": ("r", f"The correlation of the CpG with the expression, given {given}."),
        "adjusted_correlation": (
            "Adjusted r",
            "Given the trait, the covariates and any hidden factors, as the q-value is.",
        ),
        "slope": ("Slope", "Of the gene on the CpG, on the modelled scales and adjusted like r."),
        "gene_delta": ("Expression change", f"{of_genes.unadjusted}; not adjusted."),
        "cpg_delta": ("Methylation change", f"{of_sites.unadjusted}; not adjusted."),
        "cpg_status_p_value": ("CpG's p", "Of the CpG's own association with the trait."),
        "direction_agrees": ("Signs agree", "The indirect effect has that association's sign."),
        "own_gene": ("Own gene", "Whether the annotation puts the CpG in this gene."),
        "score": ("Score", "The sum of the two edge scores, from 0 to 2. It is not significance."),
        "cpg_gene_score": ("CpG–gene score", "The share of half-samples that select this edge."),
        "gene_status_score": (
            "Gene–trait score",
            "The share of half-samples that select this edge.",
        ),
        "stable": ("Stable", "Whether both edge scores reach the threshold."),
        "permutation_p_value": (
            "Permutation p",
            "How often the best path of permuted data scores as high.",
        ),
        "equivalent_cpgs": ("Equivalent CpGs", "Others that would explain the gene about as well."),
    }


def _expressed_genes(record: RunRecord) -> Columns:
    terms = EffectTerms.of(record, expression=True)
    return {
        "gene": ("Gene", "As in the expression matrix."),
        **_effects(terms),
        **_delta(terms),
        **_TESTS,
        **_OTHER_TESTS,
        "score": ("Gene–trait score", "The share of half-samples that select the gene."),
        **_ON_PATHS,
        "leading": ("Leading", "Whether the fits screened all CpGs for the gene."),
    }


def _path_sites(record: RunRecord) -> Columns:
    return {
        "cpg": ("CpG", "As in the methylation matrix."),
        **_delta(EffectTerms.of(record)),
        "score": ("Score", "Orders the CpGs; higher is stronger. It is not a probability."),
        **_ON_PATHS,
    }
