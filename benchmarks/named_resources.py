"""Time the first and the second reading of the 450K annotation and of STRING.

The files are simulated at the sizes of the real ones, and served from a mirror on loopback.
"""

import argparse
import functools
import hashlib
import os
import subprocess
import sys
import tempfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
from xopen import xopen

from netewas.io.resources.cache import fetch
from netewas.io.resources.catalog import ARRAYS, HGNC, HUMAN, Remote, string_files

# Rows of the real files, and STRING's proteins and its links from a score of 700.
PROBES, MASKS, SYMBOLS, PROTEINS, LINKS, STRONG = (
    486_427,
    100_000,
    45_000,
    19_699,
    13_715_404,
    473_860,
)

READ = """
import time
from netewas import read_network
from netewas.audit import Audit
from netewas.io import named

start = time.perf_counter()
probes = named.load_annotation("450k", None, Audit())
genes = named.load_start_sites("450k")
named.load_symbols(None, True, Audit())
network = read_network("string")
seconds = time.perf_counter() - start
print(f"{seconds:.2f} s for {len(probes):,} annotation rows, {len(genes):,} genes, {network}")
"""


def simulate(share: float) -> dict[Remote, pd.DataFrame]:
    rng = np.random.default_rng(0)
    n_probes, n_symbols, n_proteins = (int(share * n) for n in (PROBES, SYMBOLS, PROTEINS))
    symbols = pd.Series([f"GENE{n}" for n in range(n_symbols)])
    cpgs = pd.Series([f"cg{n:08}" for n in range(n_probes)])
    gene, distance = (
        rng.integers(n_symbols * 2 // 3, size=n_probes),
        rng.integers(-1500, 40_000, size=n_probes),
    )

    def listed(item: str) -> list[str]:
        """One item for each of a gene's 1 to 15 transcripts."""
        return [
            ";".join(item.format(g=g, t=t, d=d - 37 * t) for t in range(1 + g % 15))
            for g, d in zip(gene.tolist(), distance.tolist(), strict=True)
        ]

    manifest = {
        "CpG_chrm": [f"chr{1 + g % 22}" for g in gene],
        "CpG_beg": 50_000 + 5000 * gene + distance,
        "probeID": cpgs,
        "geneNames": listed("GENE{g}"),
        "transcriptTypes": listed("protein_coding"),
        "transcriptIDs": listed("ENST{g:09}{t:02}.1"),
        "distToTSS": listed("{d}"),
    }
    masks = {
        "Probe_ID": cpgs[: int(share * MASKS)],
        "M_general": rng.random(int(share * MASKS)) < 0.3,
    }
    ids = np.array([f"{HUMAN}.ENSP{n:011}" for n in range(n_proteins)])
    ends = rng.integers(n_proteins, size=(2, int(share * LINKS) // 2))
    scores = rng.integers(150, 700, ends.shape[1])
    scores[rng.random(len(scores)) < STRONG / LINKS] = 900
    order = np.argsort(ends.ravel(), kind="stable")
    links = {
        "protein1": pd.Categorical.from_codes(ends.ravel()[order], ids),
        "protein2": pd.Categorical.from_codes(ends[::-1].ravel()[order], ids),
        "combined_score": np.tile(scores, 2)[order],
    }
    info = {"#string_protein_id": ids, "preferred_name": symbols[:n_proteins]}
    hgnc = {"hgnc_id": "HGNC:" + symbols, "symbol": symbols, "name": "x" * 300}
    hgnc |= {key: key[:3] + symbols for key in ("prev_symbol", "entrez_id", "ensembl_gene_id")}
    remotes = [*ARRAYS["450k"].files, *string_files(HUMAN), HGNC]
    tables = map(pd.DataFrame, [manifest, masks, links, info, hgnc])
    return dict(zip(remotes, tables, strict=True))


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def main(root: Path, share: float) -> None:
    sums, tables = "", simulate(share)
    for remote, table in tables.items():
        path = root / urlsplit(remote.address).path.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        with xopen(path, "wt") as stream:
            table.to_csv(stream, sep=" " if "links" in path.name else "\t", index=False)
        sums += f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n"
        print(f"{path.name}: {len(table):,} rows, {path.stat().st_size / 1e6:.0f} MB")
    (root / "SHA256SUMS").write_text(sums)
    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=root))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ["NETEWAS_MIRROR"] = f"http://127.0.0.1:{server.server_port}"
    os.environ |= {"NETEWAS_CACHE": str(root / "cache"), "no_proxy": "127.0.0.1"}
    fetch(list(tables))
    for title in ("First run", "Second run", "Third run"):
        print(f"{title}: ", end="", flush=True)
        subprocess.run([sys.executable, "-c", READ], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a fiftieth of the sizes")
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), 0.02 if parser.parse_args().quick else 1)
