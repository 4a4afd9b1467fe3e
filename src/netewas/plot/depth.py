"""The sequencing depth of a study's samples."""

import numpy as np
from matplotlib.axes import Axes

from netewas.errors import InputError
from netewas.plot import style
from netewas.results.result import Result
from netewas.study.study import Study

# With more samples, their names would overlap.
MOST_NAMED = 40


def depth_by_class(study: Study | Result, *, ax: Axes | None = None) -> Axes:
    """Each sample's median depth at the tested CpGs, with its quartiles, by class.

    Parameters
    ----------
    study : Study of read counts, or a result that still has its study
    ax : Axes, optional
    """
    study = style.study_of(study)
    if not study.methylation.has_depth:
        raise InputError("The study has no read counts, and so no depth.")
    low, median, high = np.quantile(study.methylation.typical_depth, [0.25, 0.5, 0.75], axis=0)
    ax, dots, shown = style.axes(ax), {}, np.empty(0, np.intp)
    for side, (label, members) in enumerate(study.trait.classes.items()):
        own = np.flatnonzero(members)[np.argsort(median[members], kind="stable")]
        x, shown = len(shown) + np.arange(len(own)), np.append(shown, own)
        ax.vlines(x, low[own], high[own], style.LIGHT_GREY)
        (dots[label],) = ax.plot(x, median[own], linestyle="", **style.class_look(side))
    names = [style.plain(name, 24) for name in study.samples.index[shown]]
    names = names if len(names) <= MOST_NAMED else []
    ax.set_xticks(range(len(names)), names, rotation=90, fontsize=style.SMALL - 1)
    ax.set(xlabel="Samples", ylabel="Reads at a CpG", ylim=(0, None))
    style.legend(ax, dots)
    return ax
