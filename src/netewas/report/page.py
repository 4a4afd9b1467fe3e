"""report.html, and the smaller view that a notebook shows."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from netewas.model import factors, linear, other_traits
from netewas.model.trait import TwoClasses
from netewas.report import listing, summary, wording
from netewas.report.checks import checks
from netewas.report.findings import findings
from netewas.report.prior import held_out_methods
from netewas.report.references import Citations
from netewas.results.effects import EffectTerms
from netewas.results.tables import PathTables, Tables


def full_report(result: Tables) -> str:
    # Matplotlib takes a while to import, and a notebook's view does not need it.
    from netewas.report.figures import pictures

    shown = list(pictures(result))
    return _render(
        "report.html",
        result,
        overview=summary.overview(result),
        listings=listing.listings(result, sum(len(picture.svg or "") for picture in shown)),
        pictures=shown,
        terms=EffectTerms.of(result.record, expression=isinstance(result, PathTables)),
        covariates=summary.covariates(result.record.study),
        series=summary.series(result),
        cite=Citations(),
        details=result.run["settings"] | result.run["versions"],
    )


def notebook_view(result: Tables) -> str:
    head, comparison = summary.leading_rows(result), summary.comparison(result)
    return _render("notebook.html", result, head=head, comparison=comparison)


def _render(template: str, result: Tables, **values: Any) -> str:
    return (
        _environment()
        .get_template(template)
        .render(
            result=result,
            run=result.record,
            audit=result.audit,
            title=summary.title(result),
            findings=findings(result),
            checks=checks(result),
            **values,
        )
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = listing.COMPACT
    environment.filters |= {
        "listed": wording.listed,
        "counted": wording.counted,
        "number": "{:,}".format,
        "percent": lambda share: f"{100 * share:g}%",
    }
    environment.globals |= {
        "held_out_methods": held_out_methods,
        "ROWS_ON_PAGE": listing.ROWS_ON_PAGE,
        "TWO_CLASSES": TwoClasses.kind,
        "GROUPS": other_traits.Groups.kind,
        "NUMBER": other_traits.Number.kind,
        "SURVIVAL": other_traits.Survival.kind,
        "NUMBER_LIMIT": other_traits.NUMBER_LIMIT,
        "MOST_INFLATION": linear.MOST_INFLATION,
        "FACTOR_STRENGTH": factors.STRENGTH,
    }
    return environment
