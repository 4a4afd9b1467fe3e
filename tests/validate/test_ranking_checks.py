import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import netewas as ne
from netewas import baselines, simulate, validate

IDS = list("ABCDEF")


@pytest.mark.parametrize("seed", range(10))
def test_curves_and_scores_match_scikit_learn_with_ties(seed):
    rng = np.random.default_rng(seed)
    true = rng.permutation(50) < 12
    scores = pd.Series(rng.integers(6, size=50) + true, [f"g{i}" for i in range(50)])
    truth = scores.index[true]
    curve = validate.roc_curve(scores, truth)
    expected = metrics.roc_curve(true, scores, drop_intermediate=False)[:2]
    np.testing.assert_allclose(curve[["false_positive_rate", "true_positive_rate"]].T, expected)
    assert validate.auc(scores, truth) == pytest.approx(metrics.roc_auc_score(true, scores))
    called = scores >= 4
    assert validate.recall_at(scores, truth, called.sum()) == metrics.recall_score(true, called)
    assert validate.accuracy(scores, truth, called.sum()) == pytest.approx(
        metrics.accuracy_score(true, called)
    )


def test_a_tie_at_the_cut_counts_in_proportion_whatever_the_names():
    scores = {"A": 2, "B": 1, "C": 1, "D": 1, "E": 1}
    assert {validate.recall_at(scores, [name], top=2) for name in "BCDE"} == {0.25}


def test_every_form_of_a_ranking_gives_the_same_answer(tmp_path):
    table = pd.DataFrame({"rank": range(1, 7), "gene": IDS}).iloc[::-1]
    table.to_csv(tmp_path / "genes.tsv", sep="\t", index=False)
    scores = pd.Series([5, 4, 3, 2, 1, np.nan], IDS)
    for form in (IDS, ["A", *IDS, "B"], pd.Series(IDS), scores, table, tmp_path / "genes.tsv"):
        assert validate.auc(form, {"A", "D"}) == 0.75


def test_a_true_feature_that_is_not_ranked_counts_as_missed(caplog):
    assert validate.recall_at(IDS, ["A", "Z"], top=100) == 0.5
    assert validate.accuracy(IDS, ["A", "Z"], top=1) == pytest.approx(6 / 7)
    assert "'Z'" in caplog.text


def test_a_table_of_paths_is_the_truth_of_sites_and_of_genes():
    paths = pd.DataFrame({"cpg": ["cg1", "cg2"], "gene": ["A", "A"]})
    assert validate.recall_at(IDS, paths, 1) == 1
    assert validate.recall_at(["cg2", "cg3", "cg1"], paths, 1) == 0.5


@pytest.mark.parametrize(
    ("ranking", "truth", "message"),
    [
        (IDS, ["x"], "one kind of ID"),
        (IDS, [], "None of the true"),
        (IDS, IDS, "Every ranked feature"),
        (set(IDS), ["A"], "no order"),
        ([], ["A"], "empty"),
        (7, ["A"], "must be IDs"),
    ],
)
def test_unusable_rankings_and_truths_are_refused(ranking, truth, message):
    with pytest.raises(ne.InputError, match=message):
        validate.auc(ranking, truth)


@pytest.mark.parametrize("form", ["frame", "write.csv", "write.table"])
def test_signatures_are_the_significant_rows_of_edger_output(tmp_path, form):
    table = pd.DataFrame({"logFC": [2.5, -1, 0.1], "FDR": [1e-8, 0.01, 0.7]}, ["E", "B", "A"])
    if form == "write.csv":
        table.to_csv(table := tmp_path / "top.csv")
    elif form == "write.table":
        table.to_csv(table := tmp_path / "top.tsv", sep="\t", index_label=False)
    found = validate.signature_recovery(IDS, table)
    assert found.to_dict("list") == {
        "signature": ["B", "E"],
        "n_found": [1, 2],
        "n_called": [2, 5],
        "share_called": [2 / 6, 5 / 6],
    }
    with pytest.raises(ne.InputError, match="max_fdr"):
        validate.signature_recovery(IDS, table, max_fdr=1e-9)


def test_overlap_counts_the_regions_of_a_venn_diagram():
    overlap = validate.top_overlap({"a": IDS, "b": list("CBFADE"), "c": list("BAC")}, top=3)
    assert overlap.shared == ("B", "C")
    assert overlap.members.value_counts().to_dict() == {
        (True, True, True): 2,
        (True, False, True): 1,
        (False, True, False): 1,
    }
    assert overlap.pairs.iloc[0].tolist() == ["a", "b", 2, 1.5, 0.5]
    with pytest.raises(ne.InputError, match="two or more"):
        validate.top_overlap({"a": IDS})
    with pytest.raises(ne.InputError, match="no feature in common"):
        validate.top_overlap({"a": IDS, "b": ["cg1"]})


def test_exchanged_labels_lose_the_calls_of_the_true_ones():
    simulation = simulate.network(
        nx.path_graph(200), placement="scattered", n_planted=30, effect=2, n_samples=60, mean_cpgs=2
    )
    counts = validate.sample_exchange(simulation.study, baselines.t_test, n_exchanges=5)
    p = baselines.t_test(simulation.study).genes["p_value"]
    assert counts["threshold"].tolist() == p.tolist()
    assert counts["n_actual"].tolist() == list(range(1, 201))
    assert counts["n_mock"][24] < 1
    np.testing.assert_allclose(counts["share_mock"], counts["threshold"], atol=0.06)


def test_an_exchange_keeps_each_pair_a_case_and_a_control():
    simulation = simulate.namdd(n_samples=40, n_sites=150)
    samples = simulation.samples.assign(patient=simulation.samples.groupby("status").cumcount())
    study = ne.Study(simulation.methylation, samples, status="status", case=1, pairs="patient")
    seen = []

    def analysis(given):
        seen.append(given.status)
        return pd.Series(given.methylation.delta, given.methylation.ids)

    counts = validate.sample_exchange(study, analysis, n_exchanges=3)
    assert counts["threshold"].is_monotonic_decreasing
    assert len({status.tobytes() for status in seen}) == 4
    assert all((np.bincount(study.design.subjects, status) == 1).all() for status in seen)
    with pytest.raises(ne.InputError, match="analysis must return"):
        validate.sample_exchange(study, lambda given: list(given.methylation.ids))


def test_an_ewas_and_a_meta_analysis_stand_for_their_cpgs():
    demo = simulate.demo()
    result = ne.ewas(demo.study)
    for own in (result, ne.meta_analyze({"one": result})):
        assert validate.recall_at(own, own.sites["cpg"][:10], top=5) == 0.5
    with pytest.raises(ne.InputError, match="several models"):
        validate.auc(ne.ewas({"one": demo.study}), demo.true_sites)


def test_every_column_of_p_or_q_values_is_best_where_it_is_smallest():
    column, study = "q_value_without_factors", simulate.demo().study
    table = validate.sample_exchange(study, lambda own: ne.ewas(own).sites, column=column)
    assert table["threshold"].is_monotonic_increasing
    assert table["n_mock"][0] == 0
