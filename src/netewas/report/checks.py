"""How far a run's findings can be trusted, in sentences."""

import math

from netewas.report.prior import prior_sentences
from netewas.report.wording import counted, listed, sentence_case
from netewas.results.run import (
    GeneFindings,
    PathCounts,
    PathSettings,
    StabilityFindings,
)
from netewas.results.tables import GeneTables, PathTables, Tables

# Outside this range, a sentence says how to read λ.
LOW_INFLATION, HIGH_INFLATION = 0.8, 1.2


def checks(result: Tables) -> list[str]:
    found, own = result.record.findings, []
    if isinstance(result, GeneTables) and isinstance(found, GeneFindings):
        own = _of_genes(result, found)
    elif isinstance(result, PathTables) and isinstance(found, PathCounts):
        own = _of_paths(result, found)
    return own + _of_samples(result)


def _of_genes(ranking: GeneTables, found: GeneFindings) -> list[str]:
    sentences = []
    # Tests against a least effect are conservative by design, so their λ says nothing.
    if not ranking.record.settings.min_delta:
        sentences.append(_inflation(found))
    sentences += prior_sentences(found.network, found.sources, found.n_genes_called)
    if ranking.genes["degree"].any() and not ranking.record.settings.adaptive:
        sentences.append("This method does not test whether the network helps.")
    return sentences + ([_stability(found.stability)] if found.stability else [])


def _inflation(found: GeneFindings) -> str:
    text = f"The CpGs' genomic inflation factor is λ = {found.inflation:.2f}"
    if found.factors and found.factors.adjusted:
        text += f", and {found.inflation_without_factors:.2f} without the hidden factors"
    if found.inflation < LOW_INFLATION:
        return f"{text}. The tests are conservative in these data, and may miss associations."
    causes = " Either many CpGs are associated, or a batch or cell composition goes with the trait."
    return f"{text}.{causes * (found.inflation > HIGH_INFLATION)}"


def _stability(stability: StabilityFindings) -> str:
    bound = min(stability.meinshausen_buehlmann or math.inf, stability.shah_samworth or math.inf)
    chance = ""
    if bound < stability.n_stable:
        chance = f"; chance is expected to give at most {math.ceil(10 * bound) / 10:g}"
    return (
        f"{sentence_case(counted(stability.n_stable, 'gene'))} reached a selection "
        f"probability of {stability.threshold:g}{chance}. Selection is not significance."
    )


def _of_paths(found: PathTables, counts: PathCounts) -> list[str]:
    settings: PathSettings = found.record.settings
    sentences = []
    if counts.factors and settings.n_factors + settings.n_expression_factors:
        sentences.append(
            f"CpG → gene is tested given {counted(settings.n_factors, 'hidden factor')} of the "
            f"methylation and {settings.n_expression_factors or 'none'} of the expression."
        )
    sentences += prior_sentences(counts.network, counts.sources, counts.n_genes_called or 0)
    called = found.called(found.paths)
    if "direction_agrees" in called and len(called):
        sentences.append(
            f"In {called['direction_agrees'].sum():,} of the {counted(len(called), 'path')} that "
            "passed, the indirect effect has the sign of the CpG's own association with the trait."
        )
    if settings.n_subsamples and len(found.paths):
        n_stable = int(found.paths["stable"].sum())
        sentences.append(
            f"{sentence_case(counted(n_stable, 'path'))} {'are' if n_stable > 1 else 'is'} stable, "
            f"with both edges selected in at least {settings.threshold:.0%} of the half-samples."
        )
    return sentences


def _of_samples(result: Tables) -> list[str]:
    study, sentences = result.record.study, []
    count = result.audit.counts["samples"]
    if count.kept < count.given:
        reasons = listed([f"{number:,} {reason}" for reason, number in count.dropped.items()])
        sentences.append(
            f"{count.kept:,} of {count.given:,} samples were used; left out: {reasons}."
        )
    if study.n_subjects != study.n_samples and not study.pairs:
        sentences.append(
            f"Some arrays are so alike that they are of one person, so the {study.n_samples:,} "
            f"samples count as {study.n_subjects:,} subjects. The warnings name them."
        )
    for name, fractions in (study.cell_fractions or {}).items():
        shares = ", ".join(f"{cell} {share:.0%}" for cell, share in fractions.items())
        sentences.append(f"Mean cell fractions in {name}: {shares}.")
    return sentences
