"""The command that tests every CpG."""

from typing import Any

import click

import netewas as ne
from netewas.cli import options as opt
from netewas.cli.workflow import analyse, example


@click.command(epilog=example("ewas", "--covariates age,sex --out results"))
@opt.options(opt.SAMPLES, opt.annotation(), opt.gene_positions(), opt.out())
@opt.options(
    opt.TEST, opt.FACTORS_AND_FDR, opt.KEEP_FACTORS, opt.JOBS, opt.VERBOSE, opt.READING_STUDY
)
def ewas(**chosen: Any) -> None:
    """Test every CpG for association with the trait, and find regions."""
    analyse(ne.ewas, ne.EwasResult, **chosen)
