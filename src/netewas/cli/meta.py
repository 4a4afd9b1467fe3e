"""The commands that write a cohort's summary statistics, and pool those of several."""

import logging
import re
from pathlib import Path
from typing import Any

import click

import netewas as ne
from netewas.cli import options as opt
from netewas.cli.running import interruptibly, reporting
from netewas.cli.workflow import check_folder, deliver

EXAMPLE = """\b
Example:
  netewas meta results_a cohort_b.csv.gz cohort_c.txt --annotation 450k --out pooled
"""
HOLDS = {
    "cpg": "CpGs' IDs",
    "effect": "effects",
    "se": "standard errors, or none",
    "t": "t or z statistics",
    "p": "p-values, or none",
    "n": "numbers of samples",
}
COLUMNS = [
    opt.several(
        f"--{what}-column", "A,B", f"Headings of the columns of {text}.  [default: usual names]"
    )
    for what, text in HOLDS.items()
]


@click.command(epilog=EXAMPLE)
@click.argument(
    "cohorts",
    nargs=-1,
    required=True,
    metavar="FILE_OR_FOLDER...",
    type=click.Path(exists=True, path_type=Path),
)
@opt.options(opt.annotation(), opt.network(), opt.PATHWAYS, opt.out(), opt.TITLE, opt.FDR)
@opt.several("--names", "A,B", "Names of the cohorts, in their order.  [default: the files' names]")
@opt.several(
    "--sizes", "N,N", "Numbers of samples, in order, for tables that lack them.", click.INT
)
@opt.several(
    "--reverse", "A,B", "Cohorts whose effects change sign; none if all codings are right."
)
@click.option(
    "--correct/--no-correct",
    default=None,
    help="Correct each cohort's bias and inflation where they are clear, as is the default.",
)
@opt.options(*COLUMNS, opt.JOBS, opt.VERBOSE)
def meta(cohorts: tuple[Path, ...], out: str, force: bool, verbose: bool, **chosen: Any) -> None:
    """Pool the summary statistics of cohorts, and find regions, genes and pathways.

    Each cohort is a folder from `netewas ewas` or `netewas genes`, or a table of all CpGs with
    their effects, and standard errors, t or p.
    """
    names, title = chosen.pop("names") or _names(cohorts), chosen.pop("title")
    if len(names) != len(cohorts) or len(set(names)) < len(names):
        raise click.UsageError(
            f"--names needs {len(cohorts)} different names, one for each cohort."
        )
    check_folder(
        out, force, ne.MetaAnalysis, *(c / "run.json" if c.is_dir() else c for c in cohorts)
    )
    options = opt.given(chosen | {"network": chosen["network"] or None})
    with reporting(logging.INFO if verbose else logging.WARNING):
        sources = dict(zip(names, cohorts, strict=True))
        deliver(interruptibly(lambda: ne.meta_analyze(sources, **options)), out, force, title)


def _names(paths: tuple[Path, ...]) -> list[str]:
    """The files' names without their extensions or, if those repeat, their folders' or paths."""
    whole = [path.absolute() for path in paths]
    if len({path.resolve() for path in paths}) < len(paths):
        raise ne.InputError("The same cohort is given twice. Give each file or folder once.")
    stems = [re.sub(r"(?<=.)(\.[A-Za-z]\w{1,6}){1,2}$", "", path.name) for path in whole]
    choices = stems, [path.parent.name for path in whole], list(map(str, paths))
    return next(names for names in choices if len(set(names) - {""}) == len(paths))


@click.command(epilog="\b\nExample:\n  netewas export results --out to_share")
@click.argument("result", type=click.Path(exists=True, file_okay=False, path_type=Path))
@opt.out("Folder for the file.")
@click.option("--model", metavar="NAME", help="Model to export, if the result has several.")
def export(result: Path, out: str, force: bool, model: str | None) -> None:
    """Write a result's summary statistics, which hold nothing about single people."""
    found = ne.load(result)
    if model is None and isinstance(found, ne.EwasModels):
        names = ", ".join(found.models["model"])
        raise ne.InputError(f"{result} has the models {names}. Choose one with --model.")
    if not hasattr(found, "export" if model is None else "model"):
        raise ne.InputError(f"{result} has no {'tests of CpGs' if model is None else 'models'}.")
    click.echo((found if model is None else found.model(model)).export(out, force))
