"""Draws the figures that an analysis has planned."""

import base64
import io
import logging
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from netewas.errors import InputError
from netewas.report.sections import Plan, Sections
from netewas.runtime.memory import release

logger = logging.getLogger(__name__)

SIZE, WIDE = (5.2, 4.1), (10.7, 3.3)
# Text stays text, which is smaller and shows any script. The salt makes the bytes repeatable.
STYLE = {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "netewas"}


@dataclass(frozen=True)
class Picture:
    #: "findings" or "checks".
    section: str
    plan: Plan
    #: An SVG file in base64, or None if it could not be drawn.
    svg: str | None


def pictures(sections: Sections) -> Iterator[Picture]:
    """The figures for which the result has the data, and which say something in this run."""
    planned = {"findings": sections.figures(), "checks": sections.check_figures()}
    for section, plans in planned.items():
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
    release()  # what the last figure has read of a whole genome's tables
    stream = io.BytesIO()
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(WIDE if plan.wide else SIZE, layout="constrained")
        plan.draw(ax=figure.add_subplot())
        # Left to savefig, the layout would cost a whole drawing more.
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)
        figure.savefig(stream, format="svg", dpi=170, metadata={"Date": None})
    return base64.b64encode(stream.getvalue()).decode()
