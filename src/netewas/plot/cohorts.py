"""Figures of several cohorts: their effects, p-values, precision and agreement."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from netewas.errors import InputError
from netewas.plot import style
from netewas.results.effects import wald_interval
from netewas.results.result import Result

#: With more cohorts, names and numbers inside a figure would overlap.
MOST_WRITTEN = 6


def forest(result: Result, cpg: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each cohort's effect at one CpG, by default the best, above the pooled effects."""
    listed, sites = style.table_of(result, "estimates"), result.tables["sites"]
    cpg = sites["cpg"].iloc[0] if cpg is None else cpg
    if (rows := listed[listed["cpg"] == cpg]).empty:
        raise InputError(f"{cpg!r} is not among the CpGs of the table 'estimates'.")
    pooled = sites[sites["cpg"] == cpg].iloc[0]
    effect = np.append(rows["effect"], [pooled["effect"], pooled["effect_random"]])
    se = np.append(rows["se"], [pooled["se"], pooled["se_random"]])
    y, colour = -np.arange(len(effect)), style.UP if pooled["effect"] > 0 else style.DOWN

    ax = style.axes(ax)
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    ax.axvline(pooled["effect"], color=colour, linewidth=0.6, linestyle=":")
    ax.hlines(y, *wald_interval(effect, se), [style.INK] * len(rows) + [colour] * 2, linewidth=1)
    ax.scatter(effect[:-2], y[:-2], 8 + 120 * rows["weight"], style.INK, marker="s", linewidths=0)
    ax.scatter(effect[-2:], y[-2:], 40, colour, marker="D", linewidths=0)
    labels = [*map(style.plain, rows["cohort"]), "Fixed effect", "Random effects"]
    ax.set_yticks(y, labels, fontsize=min(style.SMALL, 220 / len(y)))
    logarithm = ", as its logarithm" * result.terms.is_ratio
    ax.set(xlabel=style.axis_label(result.terms.definition + logarithm), ylim=(y[-1] - 0.7, 0.7))
    ax.locator_params("x", nbins=5)
    return ax


def cohort_qq(
    result: Result, cohorts: Sequence[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """The p-values of some cohorts, by default all, before any correction, with each one's λ."""
    points, table = style.table_of(result, "quantiles"), result.tables["cohorts"]
    chosen = table if cohorts is None else table[table["cohort"].isin(cohorts)]
    ax, lines = style.axes(ax), {}
    for place, (name, value) in enumerate(zip(chosen["cohort"], chosen["lambda"], strict=True)):
        x, y = -np.log10(
            points.loc[points["cohort"] == name, ["expected_p_value", "p_value"]].T.values
        )
        (lines[f"{name}, λ = {value:.2f}"],) = ax.plot(
            x, y, ms=2.5, lw=0, **style.class_look(place)
        )
    ax.axline((0, 0), slope=1, color=style.GREY, linewidth=0.8)
    ax.set(xlabel="Expected -log₁₀ p", ylabel="Observed -log₁₀ p")
    style.legend(ax, lines, markerscale=2)
    return ax


def _numbered(result: Result) -> list[str]:
    """Long names may differ only in the part that is cut off."""
    names = result.tables["cohorts"]["cohort"]
    return [f"{number}: {style.plain(name)}" for number, name in enumerate(names, 1)]


def precision_by_size(result: Result, *, ax: Axes | None = None) -> Axes:
    """Each cohort's precision against the root of its size. Cohorts on one scale lie on a line."""
    table = style.table_of(result, "cohorts", "n").assign(name=_numbered(result)).dropna(subset="n")
    x, y = np.sqrt(table["n"]), 1 / table["median_se"]
    ax = style.axes(ax)
    ax.axline((0, 0), slope=(y / x).median(), color=style.GREY, linewidth=0.8)
    ax.plot(x, y, "o", color=style.INK, ms=4)
    for name, *place in zip(table["name"], x, y, strict=True):
        text = name if len(table) <= MOST_WRITTEN else name.partition(":")[0]
        ax.annotate(text, tuple(place), (0, 5), textcoords="offset points", size=7, ha="center")
    ax.set(xlim=(0, 1.2 * x.max()), ylim=(0, 1.1 * y.max()))
    ax.set(xlabel="Square root of the number of samples", ylabel="1 / median standard error")
    return ax


def cohort_agreement(result: Result, *, ax: Axes | None = None) -> Axes:
    """The correlation of each two cohorts' statistics over all CpGs."""
    pairs = style.table_of(result, "agreement", "correlation")["correlation"]
    names = _numbered(result)
    matrix, (a, b) = np.full((len(names),) * 2, np.nan), np.triu_indices(len(names), 1)
    matrix[a, b] = matrix[b, a] = pairs
    reach, size = max(pairs.abs().max(), 0.2), min(style.SMALL, 120 / len(names))
    ax, places = style.axes(ax), np.arange(len(names))
    image = ax.imshow(matrix, "RdBu_r", vmin=-reach, vmax=reach, interpolation="none")
    ax.set_xticks(places, places + 1, fontsize=size)
    ax.set_yticks(places, names, fontsize=size)
    if len(names) > MOST_WRITTEN:
        ax.figure.colorbar(image, ax=ax, label="Correlation of z", shrink=0.6)
        return ax
    for row, column in np.argwhere(np.isfinite(matrix)):
        r = matrix[row, column]
        colour = "white" if abs(r) > 0.6 * reach else style.INK
        ax.text(column, row, f"{r:.2f}", ha="center", va="center", color=colour, size=size)
    return ax
