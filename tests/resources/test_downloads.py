"""A download arrives whole, or gives one message and leaves nothing behind."""

import gzip
import hashlib
import os
import signal
import subprocess
import sys

import pytest

import netewas as ne
from netewas.io.resources import catalog
from netewas.io.resources.cache import fetch

LINKS, SERIES = "9606.protein.links.v12.0.txt.gz", "GSE42861_series_matrix.txt.gz"


@pytest.mark.parametrize(
    ("fault", "message", "n_tries"),
    [
        (404, "the server has no such file", 1),
        (503, "the server answered with status 503", 3),
        ("changed", "its SHA-256 checksum is", 3),
        ("cut", "the transfer was cut short", 3),
    ],
)
def test_a_failed_download(fault, message, n_tries, mirror, run, tmp_path):
    mirror.faults[LINKS] = [fault] * 3
    status, output, errors = run("fetch", "string")
    assert (status, output, errors.count("Error")) == (2, "", 1)
    assert errors.startswith(f"Error: Cannot download {mirror.address}/download/")
    assert message in errors
    assert mirror.asked.count(mirror.path(LINKS)) == n_tries
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("fault", ["closed early", "changed"])
def test_a_file_without_a_checksum_must_unpack(fault, mirror, run, tmp_path):
    del mirror.files["/SHA256SUMS"]
    mirror.faults[SERIES] = [fault] * 3
    assert "it is cut short, or is not a gzip file" in run("fetch", "GSE42861")[2]
    assert list(tmp_path.iterdir()) == []


def test_the_pinned_checksum_holds_unless_the_mirror_lists_its_own(mirror, cache):
    del mirror.files["/SHA256SUMS"]
    with pytest.raises(ne.InputError, match=f"not {catalog.REACTOME.sha256[:12]}"):
        ne.io.read_pathways("reactome")
    assert not cache.exists()


def test_a_passing_fault_is_retried(mirror):
    mirror.faults[LINKS] = ["cut", 503]
    assert len(ne.read_network("string").edges) == 58


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk(mirror, tmp_path):
    program = (
        "import resource; from netewas.cli import main; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000)); main(['fetch', 'GSE42861'])"
    )
    assert len(mirror.files["/SHA256SUMS"]) < 8000 < len(mirror.files[mirror.path(SERIES)])
    done = subprocess.run([sys.executable, "-B", "-c", program], capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert done.stderr.startswith(f"Error: Cannot save {SERIES} in ")
    assert "Set NETEWAS_CACHE" in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_an_interrupted_download_leaves_nothing(mirror, tmp_path):
    mirror.faults[SERIES] = ["stalled"]
    line = [sys.executable, "-B", "-m", "netewas", "fetch", "GSE42861"]
    with subprocess.Popen(line) as process:
        assert mirror.stalled.wait(120)
        process.send_signal(signal.SIGTERM)  # handled as Ctrl-C, which a background job ignores
    assert process.returncode == 130
    assert list(tmp_path.iterdir()) == []


def test_offline_the_message_says_where_to_put_the_file(mirror, cache, monkeypatch):
    mirror.stop()
    with pytest.raises(ne.InputError, match="no connection") as refusal:
        fetch([catalog.HGNC])
    *_, address, place = str(refusal.value).splitlines()
    assert address.strip() == catalog.HGNC.address
    assert not cache.exists()

    path, data = cache / place.removeprefix("    as "), mirror.files[mirror.path(".txt")]
    monkeypatch.setitem(catalog.CHECKSUMS, path.name, hashlib.sha256(data).hexdigest())
    path.parent.mkdir(parents=True)
    path.write_bytes(data)
    assert fetch([catalog.HGNC])[0].receipt.address == catalog.HGNC.address
    path.write_bytes(data[:-9])
    with pytest.raises(ne.InputError, match=r"is not the file at .*Delete it"):
        fetch([catalog.HGNC])


def test_a_mirrors_password_is_not_recorded(mirror, monkeypatch):
    monkeypatch.setenv("NETEWAS_MIRROR", mirror.address.replace("//", "//me:secret@") + "/")
    assert fetch([catalog.REACTOME])[0].receipt.address.startswith(f"{mirror.address}/97/")


def test_what_a_killed_process_left_is_removed(mirror, cache):
    for name, age in ((".partial-old", 0), (".partial-running", None)):
        (cache / name).mkdir(parents=True)
        (cache / name / "part").write_bytes(gzip.compress(b"x"))
        os.utime(cache / name, None if age is None else (age, age))
    fetch([catalog.REACTOME])
    assert sorted(path.name for path in cache.iterdir()) == [".partial-running", "97"]
