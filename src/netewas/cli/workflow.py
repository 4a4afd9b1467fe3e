"""What the commands that read a study share: from the options to a saved result."""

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


def example(name: str, *rest: str) -> str:
    return "\b\nExample:\n  " + " \\\n      ".join([f"netewas {name} {STUDY_EXAMPLE}", *rest])


def analyse(
    analysis: Callable[..., Any],
    kind: Any,
    *,
    out: str,
    force: bool,
    verbose: bool,
    title: str | None = None,
    scheduler: str | None = None,
    read_study: Callable[..., Any] | None = None,
    **chosen: Any,
) -> None:
    chosen = {"pathways": None, "network": ()} | opt.given(chosen)
    if kind is not ne.PathFindings and {"methylation", "expression"} <= chosen.keys():
        raise click.UsageError("Give --methylation or --expression. Only paths uses both.")
    inputs = [value for value in (*chosen.values(), *chosen["network"]) if isinstance(value, Path)]
    check_folder(out, force, kind, *inputs)

    def work() -> Any:
        study, network, pathways = read_inputs(chosen, read_study)
        settings = _accepted(analysis, chosen | {"network": network, "pathways": pathways})
        return analysis(study, **settings)

    with reporting(logging.INFO if verbose else logging.WARNING):
        deliver(run_on_backend(work, scheduler), out, force, title)


def read_inputs(
    chosen: dict[str, Any], read_study: Callable[..., Any] | None = None
) -> tuple[Any, Any, Any]:
    """The study, the network and the pathways. A mistake in the small files shows first."""
    if not {"methylation", "expression", "samples"} & chosen.keys():
        raise click.UsageError("Missing option '--methylation'.")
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
    reading = _accepted(ne.Dataset, chosen)
    model = {name: own for name, own in _accepted(ne.Study, chosen).items() if name not in reading}
    study = read_study(reading, model) if read_study else ne.Study(**reading | model)
    return study, network, pathways


def _accepted(function: Callable[..., Any], chosen: dict[str, Any]) -> dict[str, Any]:
    """The options that ``function`` has a parameter for. They are named alike."""
    return {name: chosen[name] for name in inspect.signature(function).parameters if name in chosen}


def check_folder(out: str | Path, force: bool, kind: Any, *inputs: Path) -> None:
    from netewas.io.output_folder import as_folder, check_writable
    from netewas.results.saving import file_names

    outputs = {as_folder(out).resolve() / name for name in file_names(kind)}
    for source in inputs:
        if source.resolve() in outputs:
            raise ne.InputError(f"The result would replace the input {source}. Change --out.")
    check_writable(out, file_names(kind), force)


def run_on_backend(work: Callable[[], Any], scheduler: str | None) -> Any:
    from netewas.runtime.cluster import connected

    # Joblib's backend belongs to the thread that chose it.
    def on_backend() -> Any:
        with nullcontext() if scheduler is None else connected(scheduler):
            return work()

    return interruptibly(on_backend)


def deliver(result: Any, out: str | Path, force: bool, title: str | None = None) -> None:
    result = result.with_title(title) if title else result
    folder = result.save(out, force)
    click.echo(f"{result.summary()}\n\nReport: {folder / 'report.html'}")
