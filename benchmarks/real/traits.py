"""Numbers, groups, survival and variability on real matrices.

python benchmarks/real/traits.py DATA
"""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np
from limma import run_limma
from studies import Matrix, arguments, known_hits, one_array_each, print_table, read

import netewas as ne

#: For each kind: the options of the study, and those of the ranking.
KINDS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "Two classes": ({"status": "half", "case": True}, {}),
    "A normal number": ({"trait": "normal"}, {}),
    "A log-normal number": ({"trait": "skewed"}, {}),
    "Three groups": ({"status": "group"}, {}),
    "Survival": ({"status": "event", "case": True, "time": "time"}, {}),
    "Variability": ({"status": "half", "case": True}, {"test": "variability"}),
    "Variability, 1 case in 5": ({"status": "fifth", "case": True}, {"test": "variability"}),
}


def with_drawn_traits(matrix: Matrix, seed: int) -> Matrix:
    """At most 200 samples and 8,000 neighbouring CpGs, with unrelated traits."""
    rng = np.random.default_rng(seed)
    matrix = matrix.take(np.sort(rng.permutation(len(matrix.samples))[:200]))
    n = len(matrix.samples)
    place = (rng.permutation(n) + 0.5) / n
    samples = matrix.samples.assign(
        half=place < 0.5,
        fifth=place < 0.2,
        group=np.digitize(place, [0.2, 0.5]),
        normal=rng.normal(size=n),
        skewed=rng.lognormal(size=n),
        event=place < 0.35,
        time=rng.exponential(500, n).round(),
    )
    if len(matrix.values) > 8000:
        ordered = matrix.annotation.sort_values(["chr", "pos"])["cpg"].drop_duplicates()
        ordered = ordered[ordered.isin(matrix.values.index)]
        start = rng.integers(len(ordered) - 8000)
        matrix = replace(matrix, values=matrix.values.loc[ordered[start : start + 8000]])
    return replace(matrix, samples=samples)


def shuffled(options: argparse.Namespace) -> None:
    colon = read(options.data / "tcga_colon_450k")
    matrices = {
        "Cervix": read(options.data / "cervix_precursor_450k"),
        "Blood": read(options.data / "ra_blood_450k"),
        "Cortex": one_array_each(read(options.data / "brain_age_450k")),
        "Colon tumours": colon.take(np.flatnonzero(colon.samples["status"] == 1)),
        "Breast tumours": read(options.data / "tcga_breast_gene_level"),
    }
    rows = {}
    for kind, (trait, settings) in KINDS.items():
        shares = {}
        for name, matrix in matrices.items():
            study = with_drawn_traits(matrix, options.first_seed).study(**trait)
            runs = []
            for rng in map(np.random.default_rng, options.seeds):
                mock = study.with_status(rng.permutation(study.status))
                found = ne.rank_genes(mock, n_subsamples=0, n_jobs=1, **settings).record.findings
                runs.append(
                    [found.n_genes_called, found.n_sites_called, found.n_regions_called or 0]
                )
            shares[name] = 100 * np.mean(np.array(runs) > 0, axis=0)
        shares["Mean"] = np.mean(list(shares.values()), axis=0)
        rows[kind] = {name: "{:.0f} / {:.0f} / {:.0f}".format(*own) for name, own in shares.items()}
    print_table("Percent of runs that call a gene / CpG / region", rows)


def real_traits(options: argparse.Namespace) -> None:
    blood = read(options.data / "ra_blood_450k")
    known = blood.values.index.intersection(known_hits(options.data, "age"))
    sites = ne.rank_genes(blood.study(trait="age"), n_subsamples=0).sites
    tops = {"netewas": sites["cpg"].drop_duplicates()[: len(known)]}
    for name, sva in (("limma", False), ("limma with sva", True)):
        ((_, p),) = run_limma([(blood.values.to_numpy(), blood.samples["age"].to_numpy())], sva=sva)
        tops[name] = blood.values.index[np.argsort(p)[: len(known)]]
    row = {name: top.isin(known).sum() for name, top in tops.items()}
    print_table("Age in blood", {f"Known CpGs in the top {len(known)}": row})
    breast, rows = read(options.data / "tcga_breast_gene_level"), {}
    traits = {
        "PAM50": {"status": "pam50"},
        "Survival": {"status": "event", "case": 1, "time": "days"},
    }
    for name, trait in traits.items():
        ranking = ne.rank_genes(breast.study(**trait), n_subsamples=0)
        called = ranking.record.findings.n_genes_called
        rows[name] = {"Genes called": called, "Leading": ", ".join(ranking.genes["gene"][:8])}
    print_table("Breast tumours", rows)


if __name__ == "__main__":
    chosen = arguments(__doc__, n_draws=40)
    for table in (shuffled, real_traits):
        if table.__name__ in (chosen.only or [table.__name__]):
            table(chosen)
