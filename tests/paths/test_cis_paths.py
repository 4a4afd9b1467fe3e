"""Which pairs are cis, and how the two families are tested and listed."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import netewas as ne
from netewas import simulate
from netewas.audit import Audit
from netewas.paths.cis import CisEdges

CPGS, GENES = [f"cg{n:04}" for n in range(50)], [f"G{n:03}" for n in range(20)]


def find(study, **options):
    return ne.find_paths(study, **{"n_subsamples": 0, "n_jobs": 1} | options)


def called(found):
    return found.paths[found.paths.q_value <= 0.1]


def text(found):
    return " ".join(found.summary().split())


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([0, 3000, 20_000]))
def test_cis_pairs_and_distances_equal_a_loop(study_of, seed, window):
    rng = np.random.default_rng(seed)
    probes = pd.DataFrame({"cpg": CPGS, "chr": rng.choice(["1", "chr1", "chr2"], 50)})
    probes["pos"] = np.where(rng.random(50) < 0.9, rng.integers(1, 100, 50) * 1000, np.nan)
    probes["gene"] = rng.choice([*GENES[10:], "other", ""], 50)
    starts = rng.integers(1, 100, 12) * 1000
    given = pd.DataFrame({"gene": rng.choice(GENES[:10], 12), "chr": rng.integers(1, 4, 12)})
    given = given.assign(start=starts, end=starts + 7000)
    arrays = rng.normal(size=(50, 16)), rng.normal(size=(20, 16)), np.arange(16) % 2
    cis = CisEdges.from_study(
        study_of(*arrays, annotation=probes, gene_positions=given), window, Audit()
    )

    probes["chr"] = probes.chr.str[-1].astype(int)
    spans = probes.dropna().groupby(["gene", "chr"], as_index=False).pos.agg(start="min", end="max")
    loci = list(pd.concat([given, spans]).itertuples())
    sites, genes = np.divmod(np.arange(1000), 20)
    own, gaps = probes.gene.to_numpy()[sites] == np.array(GENES)[genes], []
    for cpg, gene in zip(probes.iloc[sites].dropna(how="all").itertuples(), genes, strict=True):
        near = [g for g in loci if (g.gene, g.chr) == (GENES[gene], cpg.chr) and cpg.pos > 0]
        gaps.append(min((max(g.start - cpg.pos, cpg.pos - g.end, 0) for g in near), default=np.nan))
    assert cis.holds(sites, genes).tolist() == (own | (np.array(gaps) <= window)).tolist()
    found = cis.distances(sites, genes).to_numpy(float, na_value=np.nan)
    np.testing.assert_array_equal(found, np.where(own, 0, gaps))


def test_a_gene_spelt_otherwise_is_joined_by_gene_map_or_by_position(study_of, one_path):
    names = [*GENES[:4], "OLD"]
    annotation = pd.DataFrame(
        {"cpg": CPGS[-5:], "gene": names, "chr": 1, "pos": 10**6 * np.r_[1:6]}
    )
    positions = pd.DataFrame(
        {"gene": [*GENES[:4], "G019"], "chr": 1, "start": annotation.pos + 900}
    )
    positions["end"] = positions.start + 5000

    def best(window=250_000, **inputs):
        found = find(study_of(*one_path, annotation=annotation, **inputs), window=window)
        (path,) = called(found).itertuples()
        assert (path.cpg, path.gene) == ("cg0049", "G019")
        return path, found

    path, found = best()
    assert path.kind == "trans" and "16 expressed genes could be joined to no CpG" in text(found)
    path, found = best(gene_map={"OLD": "G019"})
    assert (path.kind, path.own_gene, path.distance) == ("cis", True, 0)
    assert "15 expressed genes" in text(found)
    path, found = best(gene_positions=positions)
    assert (path.kind, path.own_gene, path.distance) == ("cis", False, 900)
    path, _ = best(899, gene_positions=positions)
    assert (path.kind, path.distance) == ("trans", 900)
    path, _ = best(gene_positions=positions.assign(gene=names, gene_id=positions.gene))
    assert (path.kind, path.own_gene) == ("cis", True)


def test_without_an_annotation_every_path_is_trans(study_of, one_path):
    found = find(study_of(*one_path))
    assert set(found.paths.kind) == {"trans"} and "An annotation with" in text(found)


def test_weak_cis_paths_pass_beyond_max_leading_and_top_and_get_scores(study_of):
    rng, status = np.random.default_rng(0), np.arange(200) % 2
    methylation, expression = rng.normal(size=(2000, 200)), rng.normal(size=(60, 200)) + status
    expression[:40] -= 0.3 * methylation[:40]
    expression[59] += methylation[1000]
    annotation = pd.DataFrame({"cpg": [f"cg{n:04}" for n in range(60)]})
    annotation["gene"] = "G" + annotation.cpg.str[3:]
    study = study_of(methylation, expression, status, annotation=annotation)
    found = find(study, top=1)
    kinds = found.paths.kind.tolist()
    assert len(called(found)) == len(kinds) == found.run["findings"]["n_significant"]
    assert kinds.count("cis") >= 38 and kinds == sorted(kinds) and kinds[-1] == "trans"
    assert f"{kinds.count('cis')} cis" in text(found)
    assert len(called(find(study_of(methylation, expression, status)))) < 20
    capped = called(find(study, max_leading=5, n_subsamples=20)).query("kind == 'cis'")
    assert len(capped) == kinds.count("cis") and capped.cpg_gene_score.mean() > 0.3


def test_weak_cis_edges_get_the_level_that_no_null_gene_can_use(study_of):
    """Every gene differs, so the paths are called as their edges alone would be."""
    rng, status = np.random.default_rng(0), np.arange(150) % 2
    methylation, expression = rng.normal(size=(900, 150)), rng.normal(size=(300, 150)) + status
    expression[:100] += 0.25 * methylation[:300:3]
    annotation = pd.DataFrame({"cpg": [f"cg{n:04}" for n in range(900)]})
    annotation["gene"] = [f"G{n // 3:03}" for n in range(900)]
    found = find(study_of(methylation, expression, status, annotation=annotation), n_factors=0)
    means = (status[:, None] == status) / 75
    x, y = (rows - rows @ means for rows in (methylation, expression))
    r = stats.pearsonr(x, y.repeat(3, axis=0), axis=1).statistic
    p = 2 * stats.t.sf(abs(r) * np.sqrt(147 / (1 - r**2)), 147)
    fewest, most = (np.sum(stats.false_discovery_control(p) <= q) for q in (0.075, 0.125))
    cis = called(found).query("kind == 'cis'")
    assert fewest <= len(cis) <= most
    assert cis.cpg.isin(annotation.cpg[:300:3]).mean() >= 0.85


def test_late_leading_genes_are_fitted_if_they_have_a_listed_path(study_of):
    """All 300 genes lead. Ten of the weakest have a cis path, and ten a trans path."""
    rng, status = np.random.default_rng(0), np.arange(200) % 2
    methylation, expression = rng.normal(size=(1000, 200)), rng.normal(size=(300, 200))
    expression[:20] -= 0.8 * methylation[:20]
    expression += np.repeat([1, 3], [150, 150])[:, None] * status
    annotation = pd.DataFrame({"cpg": [f"cg{n:04}" for n in range(10)]})
    annotation["gene"] = "G" + annotation.cpg.str[3:]
    study = study_of(methylation, expression, status, annotation=annotation)
    found = find(study, n_subsamples=10, n_factors=0)
    assert found.genes.leading.all() and (found.genes.gene[:100] > "G019").all()
    planted = called(found).query("gene <= 'G019'")
    planted = planted[planted.cpg.str[3:] == planted.gene.str[1:]]
    assert len(planted) == 20 and (planted.cpg_gene_score == 1).all()
    # The genes that no test lists would each add their chance CpGs.
    assert found.paths.gene.nunique() < 200


def test_cis_cpgs_enter_the_fit_whatever_screening_keeps(study_of, one_path):
    methylation, expression, status = one_path
    expression[-1] += 1.6 * methylation[0]
    annotation = pd.DataFrame({"cpg": ["cg0049"], "gene": ["G019"]})

    def score(**inputs):
        found = find(study_of(methylation, expression, status, **inputs), n_subsamples=6, screen=1)
        return found.paths.set_index(["cpg", "gene"]).cpg_gene_score["cg0049", "G019"]

    assert score() == 0 and score(annotation=annotation) > 0.6


def test_a_trans_cpg_that_only_tracks_the_cis_one_is_not_called(study_of, one_path):
    methylation = one_path[0]
    methylation[0] = methylation[-1] + 0.5 * methylation[0]
    annotation = pd.DataFrame({"cpg": ["cg0049"], "gene": ["G019"]})
    assert called(find(study_of(*one_path, annotation=annotation))).cpg.tolist() == ["cg0049"]


def test_neighbours_that_cannot_be_told_apart_make_one_path(study_of, one_path):
    methylation = one_path[0]
    methylation[-3:-1] = methylation[-1] + np.array([[0.8], [0.02]]) * methylation[-3:-1]
    annotation = pd.DataFrame({"cpg": CPGS[-4:], "gene": "G019"})
    (path,) = called(find(study_of(*one_path, annotation=annotation))).itertuples()
    members = path.equivalent_cpgs.split(";")
    assert members[0] == path.cpg and sorted(members) == ["cg0048", "cg0049"]


def test_a_factor_in_both_assays_gives_few_false_paths_of_either_kind():
    n_true = n_false = 0
    for seed in range(5):
        planted = simulate.planted_paths(n_sites=1000, cis_share=0.5, factor_loading=1, seed=seed)
        found = find(planted.study)
        true = len(called(found).merge(planted.truth))
        n_true, n_false = n_true + true, n_false + len(called(found)) - true
    assert n_true >= 40 and n_false <= 0.12 * (n_true + n_false)
    assert "1 hidden factor of the methylation and 1 of the expression" in text(found)
    genes, left_in = found.genes.set_index("gene"), find(planted.study, n_factors=0)
    np.testing.assert_allclose(
        genes.q_value_without_factors[left_in.genes.gene], left_in.genes.q_value
    )
    assert len(called(left_in)) > 20


def test_factors_too_weak_to_be_found_give_no_paths(study_of):
    rng, status = np.random.default_rng(0), np.arange(150) % 2
    factors = 0.16 * rng.normal(size=(40, 150))
    methylation, expression = rng.normal(size=(2, 600, 40)) @ factors + rng.normal(
        size=(2, 600, 150)
    )
    expression[:400] += status * rng.choice([-1, 1], (400, 1))
    names = np.char.zfill(np.arange(600).astype(str), 3)
    annotation = pd.DataFrame({"cpg": np.char.add("cg0", names), "gene": np.char.add("G", names)})
    study = study_of(methylation, expression, status, annotation=annotation)
    assert len(called(find(study))) <= 2 < 10 < len(called(find(study, n_factors=0)))
