"""One file from the network into a folder, whole and checked, or not at all."""

import logging
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from xopen import xopen

from netewas.audit import file_sha256
from netewas.errors import InputError
from netewas.runtime.progress import progress_bar

RETRIES = 2
TIMEOUT_SECONDS = 60
_CHUNK_BYTES = 1 << 20


class DownloadError(Exception):
    """Why a file did not arrive. Not a `ValueError`, after which pooch would try again."""


class NotFoundError(DownloadError):
    """The server answered, and does not have the file."""


class DamagedError(ValueError):
    """A file that is not whole, or not the one that was asked for."""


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
    address: str, path: Path, sha256: str | None, absent: tuple[int, ...] = (404, 410)
) -> None:
    """Write ``address`` to ``path``. A failure of the disk is raised as `OSError`.

    ``absent`` are the HTTP statuses which mean that there is no such file.
    """
    # These take a while to import, and a run from the cache needs neither.
    import pooch
    import requests

    def transfer(url: str, target: str, fetcher: Any) -> None:
        with progress_bar(f"Downloading {path.name}", 1, "B") as bar:
            # The bytes as they are stored: the checksums are those of the packed files.
            headers = {"Accept-Encoding": "identity"}
            get = pooch.HTTPDownloader(bar, _CHUNK_BYTES, timeout=TIMEOUT_SECONDS, headers=headers)
            try:
                get(url, target, fetcher)
            except requests.HTTPError as error:
                if getattr(error.response, "status_code", None) in absent:
                    raise NotFoundError("the server has no such file") from None
                raise
        verify(Path(target), path.name, sha256)

    fetcher = pooch.create(
        path.parent,
        "",
        registry={path.name: None},
        urls={path.name: address},
        retry_if_failed=RETRIES,
    )
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        fetcher.fetch(path.name, downloader=transfer)
    except DamagedError as error:
        raise DownloadError(str(error)) from None
    except requests.HTTPError as error:
        status = getattr(error.response, "status_code", "an error")
        raise DownloadError(f"the server answered with status {status}") from None
    except requests.exceptions.ChunkedEncodingError:
        raise DownloadError("the transfer was cut short") from None
    except requests.exceptions.SSLError:
        raise DownloadError("no secure connection to the server could be made") from None
    except requests.RequestException:
        raise DownloadError("there is no connection to the server") from None
    finally:
        logger.setLevel(level)


def verify(path: Path, name: str, sha256: str | None) -> None:
    """Check a file's checksum or, without one, that it unpacks to its end."""
    if sha256 is not None:
        if (found := file_sha256(path)) != sha256:
            raise DamagedError(f"its SHA-256 checksum is {found[:12]}…, not {sha256[:12]}…")
    elif name.endswith(".gz"):
        # A server that states no length may close early, and a proxy may send a page of its own.
        try:
            with xopen(path, "rb", format="gz", threads=0) as stream:
                whole = bool(stream.read(1))
                while stream.read(_CHUNK_BYTES):
                    pass
        except Exception:  # each of xopen's libraries has errors of its own
            whole = False
        if not whole:
            raise DamagedError("it is cut short, or is not a gzip file")
