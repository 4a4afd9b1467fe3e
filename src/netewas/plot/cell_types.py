"""What the tests by cell type could have shown."""

from matplotlib.axes import Axes

from netewas.plot import style
from netewas.results.result import Result


def cell_type_power(result: Result, *, ax: Axes | None = None) -> Axes:
    """Each cell type's smallest detectable effect, with its mean fraction and its findings.

    Parameters
    ----------
    result : EwasResult
        From `ewas` with ``by_cell_type``.
    ax : Axes, optional
    """
    types = style.table_of(result, "cell_types").sort_values("smallest_detectable_effect")
    sizes, places = types["smallest_detectable_effect"], range(len(types))
    is_known = sizes < float("inf")
    found = types["n_sites_called"].map("{:,} passed".format).where(is_known, "not estimable")
    names = types["cell_type"].map(style.plain) + types["mean_fraction"].map(" ({:.0%})".format)

    ax = style.axes(ax)
    bars = ax.barh(places, sizes.where(is_known, 0), color=style.GREY, height=0.6)
    ax.bar_label(bars, list(found), padding=3, fontsize=style.SMALL)
    ax.set_yticks(places, names)
    ax.invert_yaxis()
    ax.margins(x=0.22)
    label = f"Smallest detectable effect ({result.terms.definition})"
    ax.set(xlabel=style.axis_label(label), ylabel="Cell type (mean fraction)")
    return ax
