"""Figures that compare the models of one result."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from netewas.arguments import check_integer
from netewas.model.p_values import z_of_log_p
from netewas.plot import style
from netewas.results.tables import UNADJUSTED_ONLY


def compare_models(
    result: Any, first: str, second: str, top: int = 200, *, ax: Axes | None = None
) -> Axes:
    """The effects in one model against those in another.

    Parameters
    ----------
    result : EwasModels
    first, second : str
        The models on the horizontal and the vertical axis.
    top : int
        The best CpGs of each model to show.
    ax : Axes, optional
    """
    style.table_of(result, "models")
    top, models = check_integer("top", top, 1), [result.model(name) for name in (first, second)]
    cpgs = pd.concat([own.sites["cpg"].head(top) for own in models])
    rows = [own.sites[own.sites["cpg"].isin(cpgs)] for own in models]
    both = rows[0].merge(rows[1], on=[c for c in ("cpg", "cell_type") if c in rows[0]])
    passes = both[["q_value_x", "q_value_y"]].to_numpy() <= result.record.settings.fdr
    kinds = {"Neither": 0, f"Only {first}": 1, f"Only {second}": 2, "Both": 3}
    colours = style.LIGHT_GREY, *style.CLASS_COLOURS[:2], style.INK

    ax, dots = style.axes(ax), {}
    for label, kind in kinds.items():
        if len(own := both[passes @ [1, 2] == kind]):
            (dots[label],) = ax.plot(own["effect_x"], own["effect_y"], ".", color=colours[kind])
    for draw_line in ax.axhline, ax.axvline:
        draw_line(0, color=style.LIGHT_GREY, linewidth=0.8, zorder=0)
    if models[0].terms.definition == models[1].terms.definition:
        dots["Equal effects"] = ax.axline((0, 0), slope=1, color=style.GREY, linewidth=0.8, ls="--")
    for axis, name, model in zip((ax.xaxis, ax.yaxis), (first, second), models, strict=True):
        scale = " (logarithm)" * model.terms.is_ratio
        axis.set_label_text(style.axis_label(f"{name}: {model.terms.definition}{scale}"))
    style.legend(ax, dots, title="The models in which it passes")
    return ax


def best_by_model(result: Any, top: int = 40, *, ax: Axes | None = None) -> Axes:
    """A heat map of the best CpGs' signed statistics in every model.

    Parameters
    ----------
    result : EwasModels
    top : int
        The CpGs to show. They are taken from the models in turn.
    ax : Axes, optional
    """
    names = style.table_of(result, "models")["model"]
    leading = result.leading("sites", check_integer("top", top, 1) * len(names))
    cpgs = leading.drop_duplicates("cpg").head(top).sort_index()["cpg"]
    rows = result.sites[result.sites["cpg"].isin(cpgs)].drop_duplicates(["model", "cpg"])
    rows = rows.assign(z=np.copysign(z_of_log_p(np.log(rows["p_value"])), rows["effect"]))
    z, q, support = (
        rows.pivot(index="model", columns="cpg", values=values).reindex(index=names, columns=cpgs)
        for values in ("z", "q_value", "support")
    )

    ax, reach = style.axes(ax, 10, 3.4), z.abs().max(axis=None)
    colours = LinearSegmentedColormap.from_list("signs", [style.DOWN, "white", style.UP])
    cells = ax.imshow(z, colours, aspect="auto", vmin=-reach, vmax=reach, interpolation="nearest")
    ax.plot(*np.nonzero(result.record.settings.fdr >= q.to_numpy().T), ".", color=style.INK, ms=5)
    rings = np.nonzero(support.isin([UNADJUSTED_ONLY]).to_numpy().T)
    ax.plot(*rings, "o", color=style.INK, ms=4, mfc="none", mew=0.5)
    ax.set_xticks(range(len(cpgs)), map(style.plain, cpgs), rotation=90, fontsize=style.SMALL - 1)
    ax.set_yticks(range(len(names)), map(style.plain, names), fontsize=style.SMALL - 1)
    ax.figure.colorbar(cells, ax=ax, label="z", pad=0.01)
    return ax
