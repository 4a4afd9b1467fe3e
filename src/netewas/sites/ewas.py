"""`ewas`: from a study to its CpGs and regions."""

from netewas.audit import Audit
from netewas.model.resampling.selections import Convergence
from netewas.results.run import RunRecord
from netewas.runtime.parallel import single_threaded_blas
from netewas.sites.analysis import fit_study, site_results
from netewas.sites.options import SiteOptions
from netewas.sites.result import EwasResult, EwasSettings
from netewas.study.study import Study, check_study


@single_threaded_blas()
def ewas(
    study: Study,
    *,
    test: str = "mean",
    n_factors: int | None = None,
    keep_factors: bool = False,
    fdr: float = 0.1,
    min_delta: float = 0,
    n_jobs: int | None = None,
) -> EwasResult:
    """Test every CpG against the study's trait, and find the regions that go with it.

    It needs no annotation. Regions are sought where the CpGs' positions are known.

    Parameters
    ----------
    study : Study
    test : {"mean", "variability"}
        Whether the mean or the spread of methylation is tested.
    n_factors : int, optional
        Hidden factors, such as batches and cell composition, to adjust for. By default those that
        are found. 0 adjusts for none.
    keep_factors : bool
        Take the hidden factors to be the trait's biology, as in tumours: ``q_value``, the effects
        and the order are then without them. ``support`` shows both answers either way.
    fdr : float
        The false discovery rate at which the summary and the report count findings.
    min_delta : float
        Test against effects of up to this size on the input's scale, as limma's ``treat`` does.
    n_jobs : int or None
        None means all cores. It never changes the result.

    Returns
    -------
    EwasResult

    Examples
    --------
    >>> from netewas import simulate
    >>> demo = simulate.demo()
    >>> best = ewas(demo.study).sites.iloc[0]
    >>> best["genes"] in demo.true_genes
    True
    """
    check_study(study)
    options = SiteOptions(
        test=test,
        n_factors=n_factors,
        keep_factors=keep_factors,
        fdr=fdr,
        min_delta=min_delta,
        n_jobs=n_jobs,
    )
    fitted = fit_study(study, study.methylation, options)
    found = site_results(study, fitted)
    settings = EwasSettings(
        fdr=fdr, test=test, min_delta=min_delta, n_factors=fitted.main.design.n_factors
    )
    return EwasResult(
        sites=found.table,
        dmrs=found.dmrs,
        record=RunRecord.from_run(
            study, study.audit + Audit(), settings, Convergence(), found.findings
        ),
        study=study,
        factor_scores=fitted.adjustment.factors.scores,
    )
