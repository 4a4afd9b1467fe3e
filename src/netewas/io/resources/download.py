"""One file from the network, whole and checked, or not at all."""

import gzip
import hashlib
import os
import re
import time
import zlib
from typing import IO
from urllib.parse import urlsplit

from netewas.errors import InputError
from netewas.runtime.progress import progress_bar

# The pauses before the second and the third attempt, as in pooch.
RETRY_PAUSES_SECONDS = (1, 2)
# The longest silence of a server, not the length of a download. It is also R's default.
TIMEOUT_SECONDS = 60
_CHUNK_BYTES = 1 << 20


class DownloadError(Exception):
    """Why a file did not arrive, or is not the one that was asked for."""


class NotFoundError(DownloadError):
    """The server answered, and does not have the file."""


def mirror() -> str:
    """The server that stands in for every provider, or ""."""
    address = os.environ.get("NETEWAS_MIRROR", "").strip().rstrip("/")
    if address and not re.match(r"(?i)https?://[^/]", address):
        raise InputError("NETEWAS_MIRROR must be an address that starts with http:// or https://.")
    return address


def located(address: str) -> str:
    """Where an address is asked for."""
    return mirror() + urlsplit(address).path if mirror() else address


def without_password(address: str) -> str:
    """An address as it may be shown and recorded."""
    return re.sub(r"(?<=://)[^/]*@", "", address)


def download(
    address: str, file: IO[bytes], sha256: str | None, absent: tuple[int, ...] = (404, 410)
) -> None:
    """Write ``address`` to ``file``. A failure of the disk is raised as `OSError`.

    ``absent`` are the HTTP statuses which mean that there is no such file.
    """
    for pause in (*RETRY_PAUSES_SECONDS, None):
        try:
            _transfer(address, file, absent)
            return verify(file, address, sha256)
        except DownloadError as error:
            if pause is None or isinstance(error, NotFoundError):
                raise
            time.sleep(pause)


def _transfer(address: str, file: IO[bytes], absent: tuple[int, ...]) -> None:
    import requests  # slow to import, and a run from the cache does not need it

    file.seek(0)
    file.truncate()
    # The bytes as they are stored: the checksums are those of the packed files.
    headers = {"Accept-Encoding": "identity"}
    try:
        with requests.get(address, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as reply:
            if reply.status_code in absent:
                raise NotFoundError("the server has no such file")
            if not reply.ok:
                raise DownloadError(f"the server answered with status {reply.status_code}")
            length = reply.headers.get("Content-Length", "")
            size = int(length) if length.isdecimal() else None
            with progress_bar(f"Downloading {address.rpartition('/')[2]}", size, "B") as bar:
                for chunk in reply.iter_content(_CHUNK_BYTES):
                    bar.update(file.write(chunk))
    except requests.exceptions.ChunkedEncodingError:
        raise DownloadError("the transfer was cut short") from None
    except requests.exceptions.SSLError:
        raise DownloadError("no secure connection to the server could be made") from None
    except requests.RequestException:
        raise DownloadError("there is no connection to the server") from None


def verify(file: IO[bytes], name: str, sha256: str | None) -> None:
    """Check a file's checksum or, without one, that it unpacks to its end."""
    file.seek(0)
    if sha256 is not None:
        found = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
        if found != sha256:
            raise DownloadError(f"its SHA-256 checksum is {found[:12]}…, not {sha256[:12]}…")
    elif name.endswith(".gz"):
        # A server that states no length may close early, and a proxy may send a page of its own.
        try:
            with gzip.open(file) as stream:
                whole = stream.seek(0, os.SEEK_END) > 0
        except (gzip.BadGzipFile, EOFError, zlib.error):
            whole = False
        if not whole:
            raise DownloadError("it is cut short, or is not a gzip file")
