"""Loading saved results of every format version."""

from typing import Any

import msgspec

from netewas.audit import file_sha256
from netewas.errors import InputError
from netewas.io.output_folder import Folder, as_folder
from netewas.io.tsv import read_tsv
from netewas.results import run
from netewas.results.saving import read_record
from netewas.results.types import GeneRanking, PathFindings

KINDS: dict[str, tuple[Any, Any]] = {
    "genes": (GeneRanking, run.RunRecord[run.GeneSettings, run.GeneFindings]),
    "paths": (PathFindings, run.RunRecord[run.PathSettings, run.PathCounts]),
}
RIVAL_RECORD = run.RunRecord[run.RivalSettings, run.NoFindings]


def load(directory: Folder) -> GeneRanking | PathFindings:
    """Read a result that `save` or the command wrote.

    Parameters
    ----------
    directory : path
        The folder that holds ``run.json``.

    Returns
    -------
    GeneRanking or PathFindings
        Equal to the saved result. Its ``study`` is None.

    Raises
    ------
    InputError
        If the folder holds no result, one of a later format, or one that was changed.
    """
    folder = as_folder(directory)
    saved = read_record(folder)
    try:
        kind, record_type = KINDS[saved["kind"]]
        if saved["settings"]["method"] not in run.METHODS:
            record_type = RIVAL_RECORD
        if saved["format_version"] == 1:
            _upgrade_version_1(saved, record_type)
        described = saved["tables"]
        tables = {}
        for name in filter(described.__contains__, kind.table_names()):
            path = folder / f"{name}.tsv"
            if not path.is_file() or file_sha256(path) != described[name]["sha256"]:
                raise InputError(
                    f"{path} was changed or removed after the result was saved, as happens when a "
                    "spreadsheet saves it. Restore it or run the analysis again; "
                    "pandas.read_table reads a table as it is now."
                )
            tables[name] = read_tsv(path, described[name]["columns"])
        return kind(record=msgspec.convert(saved, record_type), **tables)
    except InputError:
        raise
    except (
        OSError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        msgspec.DecodeError,
    ) as error:
        raise InputError(
            f"The result in {folder} is damaged ({error!r}). Restore it or run the analysis again."
        ) from error


def _upgrade_version_1(saved: dict[str, Any], record_type: Any) -> None:
    """Add what version 2 states and version 1 implied. Nothing is changed or removed."""
    study = saved["study"]
    study["comparison"] = (
        f"{study['n_cases']:,} cases ({study['status']} = {study['case']}) against "
        f"{study['n_controls']:,} controls ({study['control']})"
    )
    if record_type is KINDS["genes"][1]:
        saved["settings"]["threshold"] = saved["findings"]["stability"]["threshold"]
        saved["settings"]["network"] = "edges" in saved["audit"]["counts"]
