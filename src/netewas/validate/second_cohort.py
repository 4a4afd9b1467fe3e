"""`replicate`: the findings of a result, tested again in a second cohort."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from netewas.arguments import check_integer
from netewas.arrays import Doubles, Indices
from netewas.audit import Audit, examples
from netewas.errors import InputError
from netewas.genes.result import GeneRanking
from netewas.io.positions import locate_sites
from netewas.model.associations import Associations
from netewas.model.design import Design
from netewas.model.meta_analysis import Estimates, Pool
from netewas.model.p_values import SMALLEST_P, benjamini_hochberg, two_sided_p, z_of_log_p
from netewas.paths.assays import JointAssays, expression_factors, join_assays
from netewas.paths.mediation import indirect_effects
from netewas.paths.result import PathFindings
from netewas.results.run import StudyRecord
from netewas.runtime.parallel import single_threaded_blas
from netewas.sites.adjustment import decide_adjustment
from netewas.sites.fitting import AssayFit
from netewas.sites.result import FactorFindings
from netewas.sites.variability import VariabilityFit, deviations
from netewas.study.assay import Assay
from netewas.study.study import Study, check_study
from netewas.validate.comparability import check_comparable
from netewas.validate.replicated import Replication

#: Gives the rows of one of a result's tables that are to be tested.
Choose = Callable[[pd.DataFrame], pd.DataFrame]


@single_threaded_blas()
def replicate(
    result: GeneRanking | PathFindings,
    cohort: Study,
    *,
    top: int | None = None,
    n_jobs: int | None = None,
) -> Replication:
    """Test a result's findings in a second cohort, and combine the two estimates of each.

    The cohort gets the discovery's test and its decision on hidden factors. Nothing is chosen
    again: a gene is tested at the discovery's top CpG, and a region over the discovery's CpGs.

    Parameters
    ----------
    result : GeneRanking or PathFindings
        It may have been loaded.
    cohort : Study
        Other samples, with the same kind of trait on the same scale. It needs no annotation.
    top : int, optional
        Test the first ``top`` rows of each table, in place of the significant ones.
    n_jobs : int or None

    Returns
    -------
    Replication

    Raises
    ------
    InputError
        If the effects of the two cohorts cannot be compared, or there is nothing to test.
    """
    check_replicable(result, top)
    check_study(cohort)
    audit, study = cohort.audit + Audit(), StudyRecord.from_study(cohort)
    check_comparable(result.record, study, audit)
    if isinstance(result, GeneRanking):
        tables, design = _of_ranking(result, cohort, _chooser(result, top), n_jobs)
    else:
        tables, design = _of_paths(result, cohort, _chooser(result, top), n_jobs)
    tables = {name: table for name, table in tables.items() if len(table)}
    effects = pd.concat(
        table.filter(["effect_discovery", "effect_replication"]) for table in tables.values()
    )
    if (effects := effects.dropna()).empty:
        raise InputError(
            f"The cohort has none of the findings. It has {examples(cohort.methylation.ids)}, and "
            f"the discovery {examples(result.sites['cpg'].head())}. Use one kind of ID in both."
        )
    if np.allclose(effects["effect_discovery"], effects["effect_replication"], rtol=1e-4):
        audit.warn("Every effect equals the discovery's. The same samples cannot replicate it.")
    n_factors = design.n_factors
    return Replication(tables, result.record, study, n_factors, audit)


def check_replicable(result: GeneRanking | PathFindings, top: int | None) -> None:
    """What can be refused before the cohort is read."""
    if not isinstance(result, GeneRanking | PathFindings):
        raise InputError(f"Give a netewas result to replicate; got {type(result).__name__}.")
    if result.analysis not in (GeneRanking.analysis, PathFindings.analysis):
        raise InputError("Only results of rank_genes and find_paths can be replicated.")
    if "se" not in result.genes:
        raise InputError(
            "This result was saved by netewas 0.1, without standard errors. Run the analysis again."
        )
    tables = (result.tables.get(name) for name in Replication.TABLES)
    if all(table is None or _chooser(result, top)(table).empty for table in tables):
        raise InputError(
            f"The result has no finding with q ≤ {result.record.settings.fdr:g}. To test its best "
            "rows anyway, give their number as top."
        )


def _chooser(result: GeneRanking | PathFindings, top: int | None) -> Choose:
    if top is None:
        return result.called
    return lambda table: table.head(check_integer("top", top, 1))


def _like_discovery(
    cohort: Study, assay: Assay, factors: FactorFindings, n_requested: int | None
) -> Design:
    """Factors are estimated anew, but are adjusted for or left in as they were in the discovery."""
    if factors.n_estimated and not factors.adjusted:
        return cohort.design
    designs = decide_adjustment(cohort, assay, n_requested).designs
    return (factors.adjusted and designs.with_factors) or designs.main


def _of_ranking(
    ranking: GeneRanking, cohort: Study, choose: Choose, n_jobs: int | None
) -> tuple[dict[str, pd.DataFrame], Design]:
    factors, assay, kind = ranking.record.findings.factors, cohort.methylation, AssayFit
    if ranking.terms.of_spread:
        assay, kind = deviations(assay, cohort.design, n_jobs), VariabilityFit
    n_requested = factors.n_estimated if factors.reason == "requested" else None
    design = _like_discovery(cohort, assay, factors, n_requested)
    tests = kind.estimate(assay, design, n_jobs)

    genes, sites = choose(ranking.genes), choose(ranking.sites.drop_duplicates("cpg"))
    tables = {
        "genes": _compared(ranking, genes, ["gene", "top_cpg"], _at(tests, genes["top_cpg"])),
        "sites": _compared(ranking, sites, ["cpg", "gene"], _at(tests, sites["cpg"])),
    }
    if ranking.dmrs is not None and len(regions := choose(ranking.dmrs)):
        members = _members(regions, ranking.sites, assay)
        regions = regions.assign(n_cpgs_replication=list(map(len, members)))
        names = ["chr", "start", "end", "genes", "n_cpgs", "n_cpgs_replication"]
        tables["dmrs"] = _compared(ranking, regions, names, _of_means(tests, members))
    return tables, design


def _at(tests: AssayFit, ids: pd.Series) -> pd.DataFrame:
    return _estimates(tests.associations, locate_sites(ids, tests.assay.ids))


def _estimates(found: Associations, rows: Indices) -> pd.DataFrame:
    """A row of -1 is missing."""
    columns = {"effect": found.effect, "se": found.se, "p_value": found.p_value}
    return pd.DataFrame(columns).reindex(rows).reset_index(drop=True)


def _members(regions: pd.DataFrame, sites: pd.DataFrame, assay: Assay) -> list[Indices]:
    """Each region's rows in the cohort. They are found by ID, so its genome build may differ."""
    placed = sites[["cpg", "chr", "pos"]].dropna().drop_duplicates("cpg")
    rows = placed.assign(row=locate_sites(placed["cpg"], assay.ids)).sort_values("pos")
    by_place = {name: own.set_index("pos")["row"] for name, own in rows.groupby("chr")}
    found = (by_place[one.chr].loc[one.start : one.end].to_numpy() for one in regions.itertuples())
    return [own[own >= 0] for own in found]


def _of_means(tests: AssayFit, members: list[Indices]) -> pd.DataFrame:
    sizes = np.array([len(rows) for rows in members])
    if not sizes.any():
        return _estimates(tests.associations, sizes - 1)
    means = np.array([tests.assay.values[rows].mean(axis=0) for rows in members if len(rows)])
    # As in the discovery, a region of the variability test has no second test for outliers.
    found = AssayFit.test_combinations(tests, means, sizes[sizes > 0])
    return _estimates(found, np.where(sizes > 0, np.cumsum(sizes > 0) - 1, -1))


def _of_paths(
    found: PathFindings, cohort: Study, choose: Choose, n_jobs: int | None
) -> tuple[dict[str, pd.DataFrame], Design]:
    factors, expression = found.record.findings.factors, cohort.expression
    assert expression is not None
    n_requested = found.record.settings.n_factors if factors.reason == "requested" else None
    design = _like_discovery(
        cohort, expression, factors, expression_factors(expression, n_requested)
    )
    tests, genes = AssayFit.estimate(expression, design, n_jobs), choose(found.genes)
    tables = {"genes": _compared(found, genes, ["gene"], _at(tests, genes["gene"]))}
    if len(paths := choose(found.best_paths(len(found.paths)))):
        assays = join_assays(cohort, n_requested)
        paths = paths.rename(columns={"indirect_effect": "effect", "indirect_se": "se"})
        paths["p_value"] = two_sided_p((paths["effect"] / paths["se"]).to_numpy())
        again = _path_estimates(paths, assays, tests)
        # Two reversed edges would leave the sign of their product as it was.
        again["agrees"] = again["slope"] * paths["adjusted_correlation"].to_numpy() > 0
        tables = {"paths": _compared(found, paths, ["cpg", "gene", "kind"], again)} | tables
    return tables, design


def _path_estimates(paths: pd.DataFrame, assays: JointAssays, tests: AssayFit) -> pd.DataFrame:
    """The indirect effect, and the p-value of joint significance: the larger of the two edges'."""
    sites = locate_sites(paths["cpg"], assays.methylation.ids)
    genes = assays.expression.ids.get_indexer(paths["gene"])
    table = pd.DataFrame(np.nan, range(len(paths)), ["effect", "se", "p_value", "slope"])
    if (present := (sites >= 0) & (genes >= 0)).any():
        sites, genes = sites[present], genes[present]
        of_edges = assays.regress(sites, genes, assays.adjusted).p_value
        p = np.maximum(of_edges, tests.associations.p_value[genes]).clip(SMALLEST_P)
        found = indirect_effects(assays, tests, sites, genes)
        table.loc[present] = np.column_stack([found.effect, found.se, p, found.slope])
    return table


def _compared(
    result: GeneRanking | PathFindings, rows: pd.DataFrame, names: list[str], again: pd.DataFrame
) -> pd.DataFrame:
    """The discovery's ``rows`` beside their estimates in the cohort."""
    rows, tested = rows.reset_index(drop=True), again["p_value"].notna()
    table = pd.concat(
        [
            rows[["rank", *names]],
            rows[["effect", "se", "q_value"]].add_suffix("_discovery"),
            again[["effect", "se", "p_value"]].add_suffix("_replication"),
        ],
        axis=1,
    )
    q = table["q_value_replication"] = _q_values(again["p_value"], rows.get("top_cpg", rows.index))
    replicated = pd.Series(q <= result.record.settings.fdr)
    if result.terms.is_signed:
        same = (rows["effect"] * again["effect"] > 0) & again.get("agrees", True)
        table["same_direction"], replicated = (
            same.astype("boolean").where(tested),
            replicated & same,
        )
        effects, errors, p = (
            np.array([rows[c], again[c]], float) for c in ("effect", "se", "p_value")
        )
        pool = Pool(
            Estimates.with_gaps(effects, errors, np.copysign(z_of_log_p(np.log(p)), effects))
        )
        effect, se, p = np.where(pool.n_cohorts == 2, [pool.effect, pool.se, pool.p_value], np.nan)
        heterogeneity = pool.heterogeneity_p_value
        table = table.assign(
            effect_combined=effect,
            se_combined=se,
            p_value_combined=p,
            heterogeneity_p_value=heterogeneity,
        )
    table.insert(len(names) + 1, "replicated", replicated.astype("boolean").where(tested))
    return table


def _q_values(p: pd.Series, tests: pd.Series | pd.Index) -> Doubles:
    """Among the distinct ``tests``, so that genes with one top CpG count once."""
    distinct = p.groupby(np.asarray(tests)).first().dropna()
    q = pd.Series(benjamini_hochberg(distinct.to_numpy()), distinct.index)
    return q.reindex(tests).to_numpy(np.float64)
