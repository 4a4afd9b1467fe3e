"""The command that tests every CpG."""

from typing import Any

import click

import netewas as ne
from netewas.cli import options as opt
from netewas.cli.early_checks import refuse_impossible_models
from netewas.cli.workflow import analyse, example


def _covariate_sets(
    context: click.Context, option: click.Parameter, models: tuple[str, ...]
) -> dict[str, list[str]]:
    parts = (model.partition("=") for model in models)
    sets = {
        name.strip(): opt.split_commas(columns)
        for name, sign, columns in parts
        if sign and name.strip()
    }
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

        traits = opt.split_commas(model.pop("trait", ""))
        plan = StudyPlan(traits or None, by, covariate_sets, **model)
        refuse_impossible_models(plan, opt.given(chosen))
        studies = plan.studies(ne.Dataset(**reading, required_columns=plan.columns))
        return studies if len(studies) > 1 else studies.popitem()[1]

    analyse(ne.ewas, ne.EwasModels, read_study=read_study, **chosen)
