"""A web server on loopback, with small files in the providers' layouts."""

import gzip
import hashlib
import io
import signal
import threading
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from netewas.cli import main

N_GENES, N_SAMPLES = 60, 24
ZHOU = "/zhou-lab/InfiniumAnnotationData/raw/6d176d6e7e56465403d4478a09fe11b983eeb721/Anno"
SERIES = "/geo/series/GSE42nnn/GSE42861/matrix/"
HGNC = "/public-download-files/hgnc/archive/archive/quarterly/tsv/hgnc_complete_set_2026-07-07.txt"


def text(rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows).encode()


def cpg(gene, n):
    return f"cg9{gene:04}{n:03}"


def series_matrix(n_genes=N_GENES):
    """Three CpGs a gene. The first five genes differ."""
    samples = [f"GSM9{i:05}" for i in range(N_SAMPLES)]
    is_case = np.arange(N_SAMPLES) % 2
    labels = [f'"disease state: {["Normal", "rheumatoid arthritis"][i]}"' for i in is_case]
    rng = np.random.default_rng(0)
    rows = [
        [cpg(gene, n), *(rng.normal(0.4, 0.03, N_SAMPLES) + 0.2 * (gene < 5) * is_case).round(4)]
        for gene in range(n_genes)
        for n in range(3)
    ]
    return text(
        [
            ["!Series_supplementary_file", '"ftp://example.org/GSE42861_processed.txt.gz"'],
            ["!Sample_geo_accession", *samples],
            ["!Sample_characteristics_ch1", *labels],
            ["!series_matrix_table_begin"],
            ['"ID_REF"', *samples],
            *rows,
            ["!series_matrix_table_end"],
        ]
    )


def manifest(names):
    """Gene n has two transcripts from (n + 1) × 100,000, on the minus strand if n is odd."""
    rows = ["CpG_chrm CpG_beg CpG_end probe_strand probeID genesUniq geneNames".split()]  # noqa: SIM905
    rows[0] += ["transcriptTypes", "transcriptIDs", "distToTSS"]
    for gene, name in enumerate(names):
        for n, distance in enumerate([-300, 100, 5000]):
            begin = 100_000 * (gene + 1) + distance * (-1) ** gene - (gene % 2 == 0)
            lists = [f"{name};{name}", "protein_coding;lncRNA", f"ENST{gene}.1;ENST{gene}9.1"]
            place = ["chr1", begin, begin + 2, "+-"[n % 2]]
            rows.append([*place, cpg(gene, n), name, *lists, f"{distance};{distance - 50}"])
    return text([*rows, ["NA", "NA", "NA", "*", "cg80000001", *["NA"] * 5]])


def string(organism, names):
    ids = [f"{organism}.ENSP9{n:010}" for n in range(len(names))]
    links = [["protein1", "protein2", "combined_score"]]
    for n in range(len(ids) - 2):
        links += [[ids[n], ids[n + 1], 900], [ids[n + 1], ids[n], 900], [ids[n], ids[n + 2], 450]]
    info = [["#string_protein_id", "preferred_name", "protein_size", "annotation"]]
    info += [[protein, name, 300, "A protein."] for protein, name in zip(ids, names, strict=True)]
    return {
        f"/download/protein.links.v12.0/{organism}.protein.links.v12.0.txt.gz": text(links, " "),
        f"/download/protein.info.v12.0/{organism}.protein.info.v12.0.txt.gz": text(info),
    }


@pytest.fixture(scope="session")
def published():
    """The files by their path. Each provider has another former name of a gene."""
    names = [f"GENE{n}" for n in range(N_GENES)]
    mice = [name.title() for name in names]
    masks = [["Probe_ID", "mask", "maskUniq", "M_general"]]
    masks += [[cpg(9, 0), "M_mapping", "M_mapping", "TRUE"], [cpg(9, 1), "M_SNP", "M_SNP", "FALSE"]]
    files = {f"{SERIES}GSE42861_series_matrix.txt.gz": series_matrix()}
    for array in ("HM27", "HM450", "EPIC", "EPICv2", "MSA"):
        genes = manifest(["OLD0", "ENSG99000000001", *names[2:]])
        files[f"{ZHOU}/{array}/{array}.hg38.manifest.gencode.v41.tsv.gz"] = genes
        files[f"{ZHOU}/{array}/{array}.hg38.mask.tsv.gz"] = text(masks)
    files[f"{ZHOU}/MM285/MM285.mm10.manifest.gencode.vM25.tsv.gz"] = manifest(mice)
    files[f"{ZHOU}/MM285/MM285.mm10.mask.tsv.gz"] = text(masks)
    files |= string(9606, [*names[:2], "OLD2", *names[3:]]) | string(10090, mice)
    files = {path: gzip.compress(data) for path, data in files.items()}

    symbols = [["hgnc_id", "symbol", "name", "prev_symbol", "entrez_id", "ensembl_gene_id"]]
    for n, name in enumerate(names):
        symbols.append([f"HGNC:{n}", name, "a gene", f'"OLD{n}|SHARED"', n + 1, f"ENSG99{n:09}"])
    members = [*names[:3], "OLD3", *names[4:]]
    sets = [[f"Pathway {n}", f"R-HSA-{n}", *members[n : n + 12]] for n in range(0, N_GENES, 12)]
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        packed.writestr("ReactomePathways.gmt", text(sets))
    return files | {HGNC: text(symbols), "/97/ReactomePathways.gmt.zip": archive.getvalue()}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append(self.path)
        data = server.files.get(self.path)
        faults = next(
            (faults for end, faults in server.faults.items() if self.path.endswith(end)), []
        )
        fault = faults.pop(0) if faults else None
        if data is None or isinstance(fault, int):
            return self.send_error(fault or 404)
        self.send_response(200)
        if fault != "closed early":
            self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write({None: data, "changed": data[::-1]}.get(fault, data[: len(data) // 2]))
        if fault == "stalled":
            server.stalled.set()
            with suppress(ConnectionError):
                self.rfile.read()  # until the client is gone

    def log_message(self, *_):
        pass


class Mirror(ThreadingHTTPServer):
    """``faults`` maps the end of a path to what goes wrong in its next transfers."""

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), Handler)
        sums = [[hashlib.sha256(data).hexdigest(), f" .{path}"] for path, data in files.items()]
        self.files, self.asked, self.faults = files | {"/SHA256SUMS": text(sums, " ")}, [], {}
        self.stalled = threading.Event()
        self.address = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def path(self, end):
        return next(path for path in self.files if path.endswith(end))

    def stop(self):
        self.shutdown()
        self.server_close()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NETEWAS_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache"


@pytest.fixture
def mirror(published, cache, monkeypatch):
    server = Mirror(published)
    monkeypatch.setenv("NETEWAS_MIRROR", server.address)
    monkeypatch.setattr("netewas.io.resources.download.RETRY_PAUSES_SECONDS", (0, 0))
    yield server
    server.stop()


@pytest.fixture
def empty_series():
    return gzip.compress(series_matrix(0))


@pytest.fixture
def run(monkeypatch, capsys):
    """Run the command, for its status, output and errors."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*arguments):
        try:
            main(list(arguments))
        except SystemExit as stop:
            return stop.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run
