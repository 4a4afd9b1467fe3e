"""The command that tests every CpG."""

from dataclasses import fields
from typing import Any

import click

import netewas as ne
from netewas.cli import options as opt
from netewas.cli.workflow import analyse, example


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _covariate_sets(
    context: click.Context, option: click.Parameter, models: tuple[str, ...]
) -> dict[str, list[str]]:
    parts = (model.partition("=") for model in models)
    sets = {name.strip(): _names(columns) for name, sign, columns in parts if sign and name.strip()}
    if len(sets) < len(models):
        raise click.BadParameter("Give each model a name of its own, as in crude= or full=age,sex.")
    return sets


@click.command(epilog=example("ewas", "--covariates age,sex --out results"))
@opt.options(opt.SAMPLES, opt.annotation(), opt.gene_positions(), opt.out(), opt.TITLE)
@opt.options(
    opt.TEST, opt.FACTORS_AND_FDR, opt.KEEP_FACTORS, opt.JOBS, opt.VERBOSE, opt.READING_STUDY
)
@opt.EXPRESSION_ALONE
@click.option(
    "--model",
    "covariate_sets",
    metavar="NAME=A,B",
    multiple=True,
    callback=_covariate_sets,
    help="A model with these covariates beyond --covariates. Repeat it to compare several.",
)
@click.option("--by", metavar="COLUMN", help="Analyse each label apart, and test their difference.")
@opt.several("--trend", "A,B,C", "Groups of --status in rising order, to test a trend over.")
@click.option(
    "--by-cell-type",
    is_flag=True,
    help="Test the effect within each type of --cell-reference or --cell-fractions.",
)
@opt.TARGET_REGIONS
def ewas(by: str | None, covariate_sets: dict[str, list[str]], **chosen: Any) -> None:
    """Test every CpG for association with the trait, and find regions.

    --trait may list several columns, such as age,bmi. They share one read of the matrix.
    """

    def read_study(reading: dict[str, Any], model: dict[str, Any]) -> Any:
        from netewas.study.several import StudyPlan

        traits = _names(model.pop("trait", ""))
        plan = StudyPlan(traits or None, by, covariate_sets, **model)
        _refuse_early(plan, opt.given(chosen))
        studies = plan.studies(ne.Dataset(**reading, required_columns=plan.columns))
        return studies if len(studies) > 1 else studies.popitem()[1]

    analyse(ne.ewas, ne.EwasModels, read_study=read_study, **chosen)


def refuse_impossible(chosen: dict[str, Any]) -> None:
    """The tests that the options and the sample table rule out, before the matrix is read."""
    from netewas.model.robust import require_subjects
    from netewas.sites.cell_types import require_cell_types
    from netewas.sites.options import SiteOptions
    from netewas.study.cell_fractions import place_of_type

    options = SiteOptions(
        **{f.name: chosen[f.name] for f in fields(SiteOptions) if f.name in chosen}
    )
    is_linear = not (_are_groups(chosen) or "time" in chosen)
    options.require_kind(is_survival="time" in chosen, is_linear=is_linear)
    if "cell_fractions" in chosen and "cell_reference" in chosen:
        raise ne.InputError("Give cell_fractions or cell_reference, not both.")
    if options.by_cell_type or "cell_type" in chosen:
        has_fractions = bool(chosen.get("cell_fractions") or chosen.get("cell_reference"))
        require_cell_types(has_fractions=has_fractions, is_linear=is_linear, test=options.test)
    if "cell_type" in chosen and "cell_fractions" in chosen:
        place_of_type(chosen["cell_fractions"], chosen["cell_type"])
    if "samples" in chosen and options.test == "robust":
        require_subjects(len(_sample_table(chosen)))


def _are_groups(chosen: dict[str, Any]) -> bool:
    return "status" in chosen and "case" not in chosen


def _sample_table(chosen: dict[str, Any]) -> Any:
    from netewas.audit import QuietAudit
    from netewas.io.samples import read_samples

    tested = chosen.get("status") or chosen.get("trait", "").partition(",")[0].strip()
    return read_samples(chosen["samples"], tested, QuietAudit())


def _refuse_early(plan: Any, chosen: dict[str, Any]) -> None:
    """Besides, the strata and the trend."""
    from netewas.sites.contrasts import require_groups, trend_levels

    if "trend" in chosen:
        require_groups(_are_groups(chosen))
    refuse_impossible(chosen)
    if "samples" in chosen and (plan.by or "trend" in chosen):
        table = _sample_table(chosen)
        # Other columns, such as TCGA's tissue, come from the matrix.
        if plan.by in table:
            plan.strata(table, chosen.get("where", {}))
        if "trend" in chosen and chosen["status"] in table:
            trend_levels(table[chosen["status"]], chosen["trend"])
