"""The commands that read a study: ``check``, ``genes``, ``paths`` and ``demo``."""

import inspect
import logging
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

import netewas as ne
from netewas.cli import options as opt
from netewas.cli.running import interruptibly, reporting
from netewas.io.resources.catalog import organism_of

STUDY_EXAMPLE = "--methylation beta.tsv.gz --samples samples.csv --status group --case tumour"


def _example(name: str, *rest: str) -> str:
    return "\b\nExample:\n  " + " \\\n      ".join([f"netewas {name} {STUDY_EXAMPLE}", *rest])


@click.command(epilog=_example("check", "--annotation manifest.csv --network links.txt.gz"))
@opt.options(opt.SAMPLES, opt.annotation(), opt.expression(), opt.network(), opt.PATHWAYS)
@opt.out("Also check that a result can be written to this folder.", required=False)
@opt.options(opt.gene_positions(), opt.READING, opt.EXPRESSION_SCALE)
def check(out: str | None, force: bool, **chosen: Any) -> None:
    """Show what is read, matched and dropped, without fitting."""
    if out is not None:
        _check_folder(out, force, ne.PathFindings if chosen["expression"] else ne.GeneRanking)
    # The audit has the warnings.
    with reporting(logging.ERROR):
        study, network, pathways = interruptibly(
            lambda: _read({"pathways": None} | opt.given(chosen))
        )
        audit, annotation = study.audit, study.annotation
        annotated = None if annotation is None else annotation.set_index("gene").index.unique()
        expressed = None if study.expression is None else study.expression.ids
        # A network serves the expressed genes in paths, and pathways the annotated ones.
        for source, *genes in ((network, expressed, annotated), (pathways, annotated, expressed)):
            if source is not None:
                known = [ids for ids in genes if ids is not None]
                audit += source.align(known[0])[1] if known else source.audit
    click.echo(str(audit))


@click.command(
    epilog=_example(
        "genes",
        "--covariates age,sex --annotation manifest.csv --network links.txt.gz",
        "--pathways reactome.gmt --out results",
    )
)
@opt.options(opt.SAMPLES, opt.annotation(), opt.gene_positions(), opt.network())
@opt.options(opt.PATHWAYS, opt.out())
@opt.ANALYSIS
@opt.choice(
    "--reducer",
    "npc pc zpc spc pls",
    "Summary of a gene's CpGs in the penalized regression.  [default: npc]",
)
@opt.choice(
    "--test", "mean variability", "Test for differences in mean or in variability.  [default: mean]"
)
@opt.number(
    "--min-delta", "Test for effects larger than this, on the input scale, such as 0.05 in beta."
)
@opt.file("--gene-scores", "A score for each gene from an earlier study, used in the ranking.")
@opt.several(
    "--regions", "A,B", "Use only CpGs in these gene regions, such as promoter or TSS200,Body."
)
@click.option("--linked-only", is_flag=True, help="Exclude genes that have no edge in the network.")
@opt.several("--alphas", "X,Y", "Mixing parameters (L1 shares) of the penalty.", opt.POSITIVE_SHARE)
@opt.number(
    "--threshold",
    "Selection probability at which a gene is called stable.  [default: 0.8]",
    opt.THRESHOLD,
)
@opt.options(opt.RUNNING, opt.READING)
def genes(**chosen: Any) -> None:
    """Test genes, CpGs, regions and pathways for association with the trait."""
    if chosen["annotation"] is None and chosen["gene_positions"] is None:
        raise click.UsageError(
            "Missing option '--annotation' or, for sequencing, '--gene-positions'."
        )
    _analyse(ne.rank_genes, ne.GeneRanking, **chosen)


@click.command(epilog=_example("paths", "--expression rnaseq.tsv.gz --out results"))
@opt.options(opt.SAMPLES, opt.expression(required=True), opt.annotation(), opt.network(), opt.out())
@opt.options(opt.gene_positions(), opt.ANALYSIS)
@opt.number(
    "--threshold",
    "Selection probability at which an edge is called stable.  [default: 0.6]",
    opt.THRESHOLD,
)
@opt.count("--window", "Largest distance in bases from a gene to a cis CpG.  [default: 250000]")
@opt.count("--top", "Number of paths to list, unless more are significant.  [default: 2000]", 1)
@opt.count(
    "--permutations n_permutations",
    "Number of permutations for permutation p-values.  [default: 0]",
)
@opt.count("--screen", "Number of CpGs kept for each gene by correlation screening.", 1)
@opt.count("--genes-per-fit", "Number of genes to select in each half-sample.", 1)
@opt.count("--sites-per-gene", "Largest mean number of CpGs selected for a gene.  [default: 5]", 1)
@opt.count("--max-leading", "Largest number of genes searched for trans paths.  [default: 1000]", 1)
@opt.number("--u", "Exponent of the penalty on single CpG-gene coefficients.  [default: 0.5]")
@opt.number("--v", "Exponent of the group penalty on each CpG's coefficients.  [default: 0.5]")
@opt.number(
    "--l1-share",
    "Mixing parameter (L1 share) of the penalty that selects genes.",
    opt.POSITIVE_SHARE,
)
@opt.options(opt.RUNNING, opt.READING, opt.EXPRESSION_SCALE)
def paths(**chosen: Any) -> None:
    """Find CpG -> gene -> trait paths in methylation and expression."""
    _analyse(ne.find_paths, ne.PathFindings, **chosen)


@click.command(epilog="\b\nExample:\n  netewas demo --out demo")
@opt.options(opt.out("Folder for the two results, genes and paths."), opt.RUNNING)
def demo(out: str, force: bool, scheduler: str | None, verbose: bool, **chosen: Any) -> None:
    """Run both analyses on a simulated study."""
    from netewas.io.output_folder import as_folder

    folders = {kind: as_folder(out) / kind.kind for kind in (ne.GeneRanking, ne.PathFindings)}
    for kind, folder in folders.items():
        _check_folder(folder, force, kind)
    simulation, settings = ne.simulate.demo(), opt.given(chosen)

    def work() -> tuple[Any, Any]:
        study, network = simulation.study, simulation.network
        return (
            ne.rank_genes(study, network, pathways=simulation.pathways, **settings),
            ne.find_paths(study, network, **settings),
        )

    with reporting(logging.INFO if verbose else logging.WARNING):
        ranking, found = _run(work, scheduler)
        for result in ranking, found:
            _deliver(result, folders[type(result)], force)
            click.echo()
    true_genes, true_paths = set(simulation.true_genes), set(simulation.true_paths)
    top_genes = ranking.genes["gene"].head(len(true_genes))
    top_paths = found.best_paths(len(true_paths))[["cpg", "gene"]].itertuples(index=False)
    click.echo(
        f"Planted in this study: {len(true_genes.intersection(top_genes))} of the first "
        f"{len(true_genes)} genes, and {len(true_paths.intersection(top_paths))} of the first "
        f"{len(true_paths)} paths."
    )


def _analyse(
    analysis: Callable[..., Any],
    kind: Any,
    *,
    out: str,
    force: bool,
    scheduler: str | None,
    verbose: bool,
    **chosen: Any,
) -> None:
    chosen = {"pathways": None} | opt.given(chosen)
    inputs = [value for value in (*chosen.values(), *chosen["network"]) if isinstance(value, Path)]
    _check_folder(out, force, kind, *inputs)

    def work() -> Any:
        study, network, pathways = _read(chosen)
        settings = _accepted(analysis, chosen | {"network": network, "pathways": pathways})
        return analysis(study, **settings)

    with reporting(logging.INFO if verbose else logging.WARNING):
        _deliver(_run(work, scheduler), out, force)


def _read(chosen: dict[str, Any]) -> tuple[Any, Any, Any]:
    """The study, the network and the pathways. A mistake in the small files shows first."""
    network = pathways = None
    reading = _accepted(ne.read_network, chosen)
    if chosen["network"]:
        reading.setdefault("organism", organism_of(chosen.get("annotation")))
        network = ne.read_network(chosen["network"], **reading)
    elif unused := [
        name for name, value in reading.items() if value is not False and name != "gene_map"
    ]:
        raise ne.InputError(
            f"--{unused[0].replace('_', '-')} would change nothing without --network."
        )
    if chosen["pathways"]:
        reader = ne.io.read_pathways
        pathways = reader(chosen["pathways"], **_accepted(reader, chosen))
    return ne.Study(**_accepted(ne.Study, {"samples": None} | chosen)), network, pathways


def _accepted(function: Callable[..., Any], chosen: dict[str, Any]) -> dict[str, Any]:
    """The options that ``function`` has a parameter for. They are named alike."""
    return {name: chosen[name] for name in inspect.signature(function).parameters if name in chosen}


def _check_folder(out: str | Path, force: bool, kind: Any, *inputs: Path) -> None:
    from netewas.io.output_folder import as_folder, check_writable
    from netewas.results.saving import file_names

    outputs = {as_folder(out).resolve() / name for name in file_names(kind)}
    for source in inputs:
        if source.resolve() in outputs:
            raise ne.InputError(f"The result would replace the input {source}. Change --out.")
    check_writable(out, file_names(kind), force)


def _run(work: Callable[[], Any], scheduler: str | None) -> Any:
    from netewas.runtime.cluster import connected

    # Joblib's backend belongs to the thread that chose it.
    def on_backend() -> Any:
        with nullcontext() if scheduler is None else connected(scheduler):
            return work()

    return interruptibly(on_backend)


def _deliver(result: Any, out: str | Path, force: bool) -> None:
    folder = result.save(out, force)
    click.echo(f"{result.summary()}\n\nReport: {folder / 'report.html'}")
