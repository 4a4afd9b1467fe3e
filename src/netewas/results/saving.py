"""Saving results. ``docs/output.md`` describes the format."""

import json
import os
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from netewas.audit import Audit, file_sha256
from netewas.errors import InputError
from netewas.io.output_folder import Folder, as_folder, writing
from netewas.io.tsv import write_tsv
from netewas.report.page import full_report
from netewas.results.tables import GeneTables, PathTables, Tables

FORMAT_VERSION = 2
N_IN_SUBNETWORK = 200
RECORD, REPORT, SUBNETWORK = "run.json", "report.html", "subnetwork.graphml"
BED = "dmrs.bed"


def file_names(kind: type[Tables]) -> list[str]:
    """Every file that a result of this kind can have."""
    tables = [f"{name}.tsv" for name in kind.table_names()]
    return [*tables, *[BED] * issubclass(kind, GeneTables), SUBNETWORK, REPORT, RECORD]


def save(result: Any, directory: Folder, force: bool, report: bool) -> Path:
    """Do the work of `Result.save`."""
    folder = as_folder(directory)
    files = [f"{name}.tsv" for name in result.tables] + [SUBNETWORK] + [REPORT] * report
    files += [BED] * ("dmrs" in result.tables)
    replaced = [*sorted({*files, *_earlier_files(folder)}), RECORD]
    _spare_inputs(result.audit, folder, replaced)
    with writing(folder, replaced, force) as new:
        tables = {}
        for name, table in result.tables.items():
            path = new / f"{name}.tsv"
            tables[name] = {"columns": write_tsv(table, path), "sha256": file_sha256(path)}
        draw = result.subnetwork if isinstance(result, GeneTables) else result.to_networkx
        nx.write_graphml_xml(draw(N_IN_SUBNETWORK), new / SUBNETWORK)
        if BED in files:
            _write_bed(result.dmrs[result.dmrs["q_value"] <= result.record.settings.fdr], new / BED)
        if report:
            (new / REPORT).write_text(full_report(result), encoding="utf-8", errors="replace")
        head = {"kind": result.kind, "format_version": FORMAT_VERSION}
        record = head | result.run | {"files": files, "tables": tables}
        (new / RECORD).write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    return folder


def _write_bed(regions: pd.DataFrame, path: Path) -> None:
    """BED counts from 0 and leaves the end out. Its score is 10 for each power of ten in q."""
    score = np.minimum(-10 * np.log10(regions["q_value"]), 1000).round().astype(int)
    name = "DMR" + regions["rank"].astype(str)
    bed = regions[["chr", "start", "end"]].assign(
        start=regions["start"] - 1, name=name, score=score
    )
    bed.sort_values(["chr", "start"]).to_csv(
        path, sep="\t", header=False, index=False, lineterminator="\n"
    )


def _spare_inputs(audit: Audit, folder: Path, replaced: list[str]) -> None:
    """Refuse to replace an input. The record holds no paths, so it is known by its contents."""
    digests = {origin.sha256 for origin in audit.inputs}
    for path in (folder / name for name in replaced):
        if os.access(path, os.R_OK) and path.is_file() and file_sha256(path) in digests:
            raise InputError(f"The result would replace the input {path}. Choose another folder.")


def read_record(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(
            f"{folder} holds no readable {RECORD} ({error}). Give the folder of one saved result."
        ) from error
    version = record.get("format_version") if isinstance(record, dict) else None
    if version is None:
        raise InputError(f"{folder / RECORD} is not from netewas. Give the folder of a result.")
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{folder} is in format version {version!r}, and this netewas reads versions 1 to "
            f"{FORMAT_VERSION}. Upgrade netewas."
        )
    return record


def _earlier_files(folder: Path) -> set[str]:
    """The files of the result in ``folder``. Its record cannot claim files that are not ours."""
    try:
        listed = read_record(folder).get("files")
    except InputError:
        return set()
    ours = {name for kind in (GeneTables, PathTables) for name in file_names(kind)} - {RECORD}
    return {name for name in ours if isinstance(listed, list) and name in listed}
