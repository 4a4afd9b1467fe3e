"""A GEO accession's series matrix."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from netewas.audit import Audit
from netewas.errors import InputError
from netewas.io.resources.cache import AbsentError, fetch, fetch_text
from netewas.io.resources.catalog import ARRAYS, name_of, series_file
from netewas.io.resources.download import DownloadError, located


def series_or_source(source: Any, audit: Audit) -> Any:
    """The cached series matrix if ``source`` is an accession, and else ``source`` itself."""
    if (accession := name_of(source, "series")) is None:
        return source
    if Path(source).is_dir():
        audit.note(
            f"{source} was taken from GEO. To read the folder of that name, write ./{source}."
        )
    remote = series_file(accession)
    try:
        return fetch([remote])[0]
    except AbsentError:
        raise InputError(_describe_absent(accession.upper(), remote.address)) from None


def _describe_absent(accession: str, address: str) -> str:
    """A series of several platforms has a file for each, which only its folder's page lists."""
    series, page = accession.partition("-")[0], None
    with suppress(DownloadError, OSError):
        page = fetch_text(located(address.rpartition("/")[0] + "/"))
    pattern = rf"({series}(?:-GPL\d+)?)_series_matrix\.txt\.gz"
    held = sorted(set(re.findall(pattern, page or "")) - {accession})
    if not held:
        return (
            f"GEO has no series matrix for {accession}: {address} was not found. Check the "
            "accession, and that the series is public."
        )
    arrays = {platform: name for name, array in ARRAYS.items() for platform in array.platforms}
    choices = [
        f"{name} (annotation {array})" if (array := arrays.get(name.partition("-")[2])) else name
        for name in held
    ]
    finding = f"has {len(held)} platforms" if accession == series else "has no such platform"
    return f"{series} {finding}. Pass one of {', '.join(choices)}."
