"""Which figures a report shows, with their captions."""

import base64
import io
import logging
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure

from netewas import plot
from netewas.errors import InputError
from netewas.model.other_traits import Groups, Number, Survival
from netewas.model.trait import TwoClasses
from netewas.plot import graphs
from netewas.report.findings import region_name
from netewas.report.wording import counted, listed
from netewas.results.effects import EffectTerms, mean_columns
from netewas.results.run import GeneSettings
from netewas.results.tables import GeneTables, PathTables, Tables, has_values

logger = logging.getLogger(__name__)

SIZE, WIDE = (5.2, 4.1), (10.7, 3.3)
# Text stays text, which is smaller and shows any script. The salt makes the bytes repeatable.
STYLE = {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "netewas"}


@dataclass(frozen=True)
class Plan:
    title: str
    caption: str
    #: Draws on ``ax``.
    draw: Callable[..., Any]
    wide: bool = False


@dataclass(frozen=True)
class Picture:
    #: "findings" or "checks".
    section: str
    plan: Plan
    #: An SVG file in base64, or None if it could not be drawn.
    svg: str | None


def pictures(result: Any) -> Iterator[Picture]:
    """The figures for which the result has the data, and which say something in this run."""
    if isinstance(result, GeneTables):
        sections = {"findings": _of_genes(result), "checks": _checks_of_genes(result)}
    else:
        sections = {"findings": _of_paths(result), "checks": _checks_of_paths(result)}
    for section, plans in sections.items():
        for plan in plans:
            try:
                yield Picture(section, plan, _svg(plan))
            except InputError:
                continue
            except Exception:
                # The report is saved with the tables, and no figure is worth losing a finished fit.
                logger.exception("The figure %r could not be drawn.", plan.title)
                yield Picture(section, plan, None)


def _svg(plan: Plan) -> str:
    stream = io.BytesIO()
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(WIDE if plan.wide else SIZE, layout="constrained")
        plan.draw(ax=figure.add_subplot())
        figure.savefig(stream, format="svg", dpi=170, metadata={"Date": None})
    return base64.b64encode(stream.getvalue()).decode()


def _of_genes(ranking: GeneTables) -> Iterator[Plan]:
    genes, terms = ranking.genes, EffectTerms.of(ranking.record)
    line = " The dashed line marks the false discovery rate." * _has_called(ranking, ranking.sites)
    unplaced = ranking.sites["cpg"][ranking.sites["pos"].isna()] if "pos" in ranking.sites else []
    left_out = f" Not shown: {counted(len({*unplaced}), 'CpG')} without a position."
    yield Plan(
        "Manhattan plot",
        f"Each point is a CpG.{line}{left_out * (len(unplaced) > 0)}",
        partial(plot.manhattan, ranking),
        wide=True,
    )
    yield Plan(
        "The top genes",
        "Best first: the adjusted effect at each gene's top CpG, with its 95% confidence interval."
        if has_values(genes, "effect")
        else "Best first: the difference at each gene's top CpG, without adjustment.",
        partial(plot.top_genes, ranking),
    )
    yield Plan("Volcano plot", f"Each point is a CpG.{line}", partial(plot.volcano, ranking))
    called = ranking.called(genes)
    for gene in called.drop_duplicates("top_cpg").head(2).itertuples():
        yield Plan(
            f"{gene.gene}: its top CpG",
            _measurement_caption(ranking),
            partial(plot.cpg_by_trait, ranking, gene.top_cpg),
        )
    if terms.study.kind in (TwoClasses.kind, Groups.kind):
        for name in called["gene"].head(1)[called["n_cpgs"] > 1]:
            yield Plan(
                f"{name}: its CpGs",
                "Each point is a sample. Black marks show the median and the quartiles.",
                partial(plot.gene_cpgs, ranking, name),
            )
    if ranking.dmrs is not None:
        for region in ranking.called(ranking.dmrs).head(2).to_dict("records"):
            yield Plan(
                f"Region {region['rank']}: {region_name(region)}",
                "Each CpG's adjusted effect, with its 95% confidence interval and coloured by its "
                "own test." + " Above, the unadjusted means." * bool(mean_columns(terms.study)),
                partial(plot.region, ranking, region["rank"]),
            )
    graph = ranking.subnetwork(graphs.MOST_GENES).subgraph(called["gene"])
    # A few linked pairs among the findings are what chance gives.
    if any(degree > 1 for _, degree in graph.degree):
        yield Plan(
            "The top genes in the network",
            "Genes without a link among the leading ones are left out. Well-studied genes have "
            "many links, so a cluster alone is no evidence.",
            partial(plot.subnetwork, ranking),
        )


def _has_called(result: Tables, table: pd.DataFrame) -> bool:
    return not result.called(table).empty


def _measurement_caption(result: Tables) -> str:
    study = result.record.study
    if study.kind == Survival.kind:
        return "Kaplan–Meier curves, without adjustment. Grey ticks are censored samples."
    if study.kind == Number.kind:
        return "Each point is a sample, without adjustment. The line is the least-squares fit."
    lines = f" Lines join the samples of one {study.pairs}." if study.pairs else ""
    return f"Each point is a sample, without adjustment. Black marks show the quartiles.{lines}"


def _checks_of_genes(ranking: GeneTables) -> Iterator[Plan]:
    genes, settings, found = ranking.genes, ranking.record.settings, ranking.record.findings
    own = isinstance(settings, GeneSettings)
    if not (own and settings.min_delta):
        yield Plan(
            f"QQ plot of the {'CpGs' if own else 'genes'}",
            "Points above the band are more significant than chance gives. λ is the median "
            "chi-squared statistic over its expectation, and is 1 if nothing is associated.",
            partial(plot.qq, ranking, "sites" if own else "genes"),
        )
    yield from _of_samples(ranking)
    if has_values(genes, "q_value") and not _has_called(ranking, genes):
        return
    if has_values(genes, "rank_without_covariates"):
        yield Plan(
            "What the adjustment changed",
            "Genes far below the diagonal owe their unadjusted rank to a covariate or a factor.",
            partial(plot.rank_changes, ranking, "covariates"),
        )
    if own and not genes["rank"].equals(genes["rank_without_network"]):
        yield Plan(
            "The ranking against the p-values",
            "Genes above the diagonal rank higher than their own p-value alone would put them.",
            partial(plot.rank_changes, ranking),
        )
    if not (own and settings.adaptive) or (found.network and found.network.helped):
        yield Plan(
            "Are hubs favoured?",
            "Level lines mean that a gene's number of neighbours does not go with its score.",
            partial(plot.score_by_degree, ranking),
        )
    yield Plan(
        "Are large genes favoured?",
        "Level lines mean that a gene's number of CpGs does not go with its score.",
        partial(plot.score_by_size, ranking),
    )
    # Only there do the selection probabilities give the ranks.
    if not settings.adaptive:
        yield Plan(
            "Stability paths",
            "The share of half-samples that select a gene, as the penalty falls. Thin lines are "
            "the rest of the first 200 genes. Selection is not significance.",
            partial(plot.stability_paths, ranking),
        )


def _of_paths(found: PathTables) -> Iterator[Plan]:
    yield Plan(
        "The top paths",
        "CpGs on the left, then genes, then the trait. The lines are associations, not causes."
        + " Their width is the edge score." * has_values(found.paths, "score"),
        partial(plot.path_network, found),
    )
    for path in found.called(found.paths).head(3).itertuples():
        yield Plan(
            f"Path {path.rank}: {path.cpg} and {path.gene}",
            "Each point is a sample, without adjustment. Each class has its least-squares line.",
            partial(plot.path_scatter, found, path.cpg, path.gene),
        )
    yield Plan(
        "Expression of the top genes",
        "The adjusted association with the trait, with its 95% confidence interval."
        if has_values(found.genes, "effect")
        else "The difference between the classes, without adjustment.",
        partial(plot.top_genes, found),
    )
    yield Plan("Volcano plot of expression", "Each point is a gene.", partial(plot.volcano, found))


def _checks_of_paths(found: PathTables) -> Iterator[Plan]:
    yield Plan(
        "QQ plot of the genes' expression",
        "A λ well above 1 means that many genes differ, or that a batch goes with the trait.",
        partial(plot.qq, found),
    )
    yield from _of_samples(found)


def _of_samples(result: Tables) -> Iterator[Plan]:
    if result.study is None:
        return
    has_factors = result.factor_scores is not None and result.factor_scores.size > 0
    has_fractions = result.study.cell_fractions is not None
    if has_factors or has_fractions:
        names = ["hidden factors"] * has_factors + ["cell fractions"] * has_fractions
        yield Plan(
            f"What the {listed(names)} go with",
            "Adjusted R² for each variable alone."
            + " Factors are estimated given the covariates. One that goes with another column of "
            "the sample table may be measuring it." * has_factors,
            partial(plot.hidden_factors, result),
        )
    if has_fractions:
        yield Plan(
            "Cell fractions",
            "Each point is a sample. Black marks show the median and the quartiles.",
            partial(plot.cell_fractions, result),
        )
    if not has_factors:
        yield Plan(
            "The samples",
            "The first two principal components of methylation, on up to 10,000 CpGs. Look for "
            "outliers, and for groups that the trait does not explain.",
            partial(plot.sample_pca, result),
        )
