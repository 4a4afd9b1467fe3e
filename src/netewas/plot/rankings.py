"""The head of a ranking."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from netewas.arguments import check_integer
from netewas.errors import InputError
from netewas.plot import style
from netewas.results.result import Result
from netewas.results.tables import as_found, has_values

LINE_STYLES = ("-", "--", ":", "-.")


def top_genes(result: Result, top: int = 20, *, ax: Axes | None = None) -> Axes:
    """The best genes' adjusted effects, with 95% confidence intervals.

    A result without effects shows the unadjusted ``delta``.

    Parameters
    ----------
    result : GeneRanking or PathFindings
        The first shows methylation at each gene's top CpG, the second expression.
    top : int
    ax : Axes, optional
    """
    genes = style.table_of(result, "genes", "delta").head(check_integer("top", top, 1, 200))
    fdr, terms = result.record.settings.fdr, result.terms
    genes = as_found(genes, fdr)
    rows, colours = np.arange(len(genes)), style.finding_colours(genes, fdr, terms)

    ax = style.axes(ax, height=1.3 + 0.17 * len(genes))
    ax.locator_params("x", nbins=6)
    if adjusted := has_values(genes, "effect"):
        shown = terms.with_interval(genes)
        estimate, low, high = shown.to_numpy().T
    else:
        estimate, low, high = genes["delta"], np.zeros(len(genes)), genes["delta"]
    ax.axvline(int(adjusted and terms.is_ratio), color=style.GREY, linewidth=0.8)
    ax.hlines(rows, low, high, list(colours), linewidth=1.2)
    faces = style.faces(colours)
    ax.scatter(estimate, rows, 26, faces, edgecolors=list(colours), zorder=3)
    if adjusted and terms.is_ratio:
        ax.set_xscale("log")
        style.ratio_axis(ax.xaxis)
    names = genes["gene"].map(style.plain)
    if "genotype_like" in genes and genes["genotype_like"].any():
        names = names.mask(genes["genotype_like"], names + "*")
        ax.set_ylabel("* may measure a genotype", fontsize=style.SMALL, loc="bottom")
    ax.set_yticks(rows, names, fontsize=style.SMALL, style="italic")
    for label, colour in zip(ax.get_yticklabels(), colours, strict=True):
        label.set_color(style.GREY if colour == style.GREY else style.INK)
    ax.set_ylim(len(genes) - 0.4, -0.6)
    ax.set_xlabel(style.axis_label(terms.definition if adjusted else terms.unadjusted))
    style.legend(ax, style.finding_entries(colours, fdr, terms))
    return ax


def stability_paths(
    ranking: Result, top: int = 7, *, alpha: float | None = None, ax: Axes | None = None
) -> Axes:
    """How often each leading gene is selected, as the penalty falls and the fits grow.

    Parameters
    ----------
    ranking : GeneRanking
    top : int
        The genes to name. The others of the first 200 are grey.
    alpha : float, optional
        One of the run's alphas; by default the smallest.
    ax : Axes, optional
    """
    table = style.table_of(ranking, "stability")
    top = check_integer("top", top, 0, len(style.MARKERS) * len(LINE_STYLES))
    alphas = sorted(set(table["alpha"]))
    alpha = alphas[0] if alpha is None else alpha
    if alpha not in alphas:
        raise InputError(f"alpha must be one of this run's: {', '.join(map(str, alphas))}.")
    table = table[table["alpha"] == alpha]
    points = table[["n_selected", "probability"]].to_numpy()
    curves = {gene: points[rows] for gene, rows in table.groupby("gene").indices.items()}
    named = [gene for gene in ranking.tables["genes"]["gene"].head(top) if gene in curves]
    others = [curve for gene, curve in curves.items() if gene not in named]

    ax = style.axes(ax)
    ax.add_collection(LineCollection(others, colors=style.LIGHT_GREY, linewidths=0.4))
    lines, genes = {}, ranking.tables["genes"].head(top).set_index("gene")
    colours = style.finding_colours(genes, ranking.record.settings.fdr, ranking.terms)
    for place, gene in enumerate(named):
        dashes, marker = divmod(place, len(style.MARKERS))
        look = LINE_STYLES[dashes] + style.MARKERS[marker]
        (lines[gene],) = ax.plot(*curves[gene].T, look, color=colours[gene], linewidth=1, ms=4)
    ax.autoscale_view()
    ax.set_xlabel(f"Mean number of genes in a fit (alpha = {alpha:g})")
    ax.set(ylabel="Selection probability", ylim=(-0.02, 1.02))
    if lines:
        style.legend(ax, lines)
    return ax
