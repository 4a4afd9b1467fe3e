"""Whether a second cohort's effects can be set beside those of a result."""

from netewas.audit import Audit, examples
from netewas.errors import InputError
from netewas.model.other_traits import Groups, Number
from netewas.results.run import RunRecord, StudyRecord
from netewas.study.sample_columns import fold
from netewas.study.scales import FULL_METHYLATION


def check_comparable(record: RunRecord, cohort: StudyRecord, audit: Audit) -> None:
    """Refuse a cohort whose effects mean something else, and note what cannot be checked."""
    first = record.study
    _check_trait(first, cohort, audit)
    scales = [_methylation_scale(study) for study in (first, cohort)]
    _check_scale("Methylation", scales, "methylation_scale")
    if record.settings.uses_expression:
        if cohort.expression_scale is None:
            raise InputError("Replicating paths needs the cohort's expression. Give it too.")
        names = {"counts": "log2 counts", "as-given": "values as given"}
        scales += [names[str(study.expression_scale)] for study in (first, cohort)]
        _check_scale("Expression", scales[2:], "expression_scale")
    if "values as given" in scales:
        audit.note("Values that are used as given must be in the same units in both cohorts.")
    lacking = [name for name in first.covariates if fold(name) not in map(fold, cohort.covariates)]
    lacking += ["cell fractions"] * bool(first.cell_fractions and not cohort.cell_fractions)
    if lacking:
        audit.warn(
            f"The discovery was adjusted for {examples(lacking, 20)}, and this cohort is not."
        )


def _check_trait(first: StudyRecord, cohort: StudyRecord, audit: Audit) -> None:
    if first.kind != cohort.kind:
        raise InputError(
            f"The discovery's trait is of the kind {first.kind!r} and this cohort's is "
            f"{cohort.kind!r}, so their effects cannot be compared. Test the same kind in both."
        )
    if first.kind == Groups.kind:
        if {*map(fold, first.classes)} != {*map(fold, cohort.classes)}:
            raise InputError(
                f"The discovery compared {examples(first.classes, 20)}, and this cohort has "
                f"{examples(cohort.classes, 20)}. Use the same groups and labels in both."
            )
    elif first.kind == Number.kind:
        audit.note(f"{cohort.status!r} must be in the units of the discovery's {first.status!r}.")
    elif fold(str(first.case)) == fold(str(cohort.control)) and fold(str(first.control)) == fold(
        str(cohort.case)
    ):
        raise InputError(
            f"The case label is {first.case!r} in the discovery and {cohort.case!r} here, which "
            f"would reverse every effect. Give {first.case!r} as case or, if this cohort "
            "codes its labels the other way round, rename them."
        )


def _methylation_scale(study: StudyRecord) -> str:
    is_m = study.m_values or study.methylation_scale in FULL_METHYLATION
    return "M values" if is_m else "values as given"


def _check_scale(what: str, scales: list[str], option: str) -> None:
    if scales[0] != scales[1]:
        raise InputError(
            f"{what} is modelled as {scales[0]} in the discovery and as {scales[1]} here, "
            f"so their effects cannot be compared. Give both on one scale, or set {option}."
        )
