"""Copies of what was read from cached files, which load in a fraction of the time."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import version

import msgspec
import pyarrow as pa
from pyarrow import feather

from netewas.audit import Audit, QuietAudit
from netewas.io.resources.cache import Cached, cache_folder, partial_folder, publish

# Raise it when a reader changes what it makes of these files within one version of netewas.
_READERS_VERSION = 2


def parsed(
    what: str, files: Sequence[Cached], read: Callable[[Audit], pa.Table], audit: Audit
) -> pa.Table:
    """``read``'s table and its additions to the audit, from the copy if there is one.

    ``what`` must name everything but the files that the table depends on.
    """
    key = repr((what, [file.receipt for file in files], version("netewas"), _READERS_VERSION))
    path = cache_folder() / "parsed" / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.arrow"
    try:
        table = feather.read_table(path, memory_map=False)
        own = msgspec.json.decode(table.schema.metadata[b"audit"], type=Audit)
    except (OSError, pa.ArrowException, msgspec.DecodeError):
        own = QuietAudit()
        table = read(own).combine_chunks()
        # The copy only saves time, so a cache that is full or read-only goes without.
        with suppress(OSError), partial_folder() as folder:
            copy = table.replace_schema_metadata({"audit": msgspec.json.encode(own)})
            feather.write_feather(copy, folder / path.name, "zstd", chunksize=max(1, len(copy)))
            publish(folder / path.name, path)
    audit.replay(own)
    return table.replace_schema_metadata()
