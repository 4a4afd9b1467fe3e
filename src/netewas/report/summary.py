"""What a run compared, and the summary of its result as text."""

import textwrap

import pandas as pd

from netewas.model.other_traits import Groups, Survival
from netewas.model.trait import TwoClasses
from netewas.report.checks import checks
from netewas.report.findings import findings
from netewas.report.listing import formatted
from netewas.report.wording import counted, listed, sentence_case
from netewas.results.run import GeneFindings, GeneSettings, PathCounts, PathSettings, StudyRecord
from netewas.results.tables import PathTables, Tables

N_ROWS = 10
KEY_COLUMNS = {
    "genes": "rank gene effect se effect_beta hazard_ratio q_value direction top_cpg",
    "paths": "rank cpg gene kind q_value correlation indirect_effect score stable",
    "sites": "rank cpg score delta",
}
# For a table of genes that has no effects, or no q-values.
STAND_INS = {"effect": "delta", "q_value": "selection_probability"}


def as_text(result: Tables) -> str:
    lines = [title(result), f"{analysis(result)}: {comparison(result)}."]
    for place, finding in enumerate(findings(result)):
        # The table below has the first finding's leaders.
        lines += [finding.text, *(f"- {n}: {text}" for n, text in finding.leaders if place)]
    lines += checks(result)
    if n_warnings := len(result.audit.warnings):
        lines.append(f"The audit and the report list {counted(n_warnings, 'warning')}.")
    wrapped = (textwrap.fill(line, 100, subsequent_indent="  ") for line in lines)
    return "\n".join([*wrapped, "", leading_rows(result).to_string(index=False)])


def title(result: Tables) -> str:
    """The question, and the GEO series or the file that holds the study."""
    study, settings = result.record.study, result.record.settings
    what = "DNA methylation, expression" if settings.uses_expression else "DNA methylation"
    if isinstance(settings, GeneSettings) and settings.test == "variability":
        what = "Variability of DNA methylation"
    trait = {
        TwoClasses.kind: f"{study.status} ({study.case} against {study.control})",
        Groups.kind: f"{study.status} ({len(study.classes)} groups)",
        Survival.kind: "survival",
    }.get(study.kind, study.status)
    files = [origin.file for origin in result.audit.inputs if origin.role == "methylation"]
    names = series(result) or list(filter(None, files))
    return f"{what} and {trait}" + (f" in {names[0]}" if len(names) == 1 else "")


def series(result: Tables) -> list[str]:
    """The accessions that were downloaded from GEO."""
    files = (str(origin.file) for origin in result.audit.inputs if origin.provider == "GEO")
    return list(dict.fromkeys(name.partition("_")[0] for name in files))


def analysis(result: Tables) -> str:
    settings = result.record.settings
    what = "Paths" if isinstance(settings, PathSettings) else "CpG ranking"
    return f"{what if isinstance(result, PathTables) else 'Gene ranking'} ({settings.method})"


def comparison(result: Tables) -> str:
    study, adjusted = result.record.study, adjustments(result)
    text = study.comparison + (f", adjusted for {listed(adjusted)}" if adjusted else "")
    if study.pairs:
        text += f", {'compared within' if study.within_subjects else 'with samples grouped by'} "
    return text + (study.pairs or "")


def covariates(study: StudyRecord) -> list[str]:
    names = study.covariates + ["array version"] * (study.n_array_versions > 1)
    return names + ["estimated cell fractions"] * (study.cell_fractions is not None)


def adjustments(result: Tables) -> list[str]:
    """Everything that the tests against the trait are adjusted for."""
    settings, found = result.record.settings, result.record.findings
    names = covariates(result.record.study)
    if isinstance(found, GeneFindings | PathCounts) and found.factors and found.factors.adjusted:
        names.append(counted(found.factors.n_estimated, "hidden factor"))
    if isinstance(settings, GeneSettings) and settings.remove_components:
        names.append(counted(settings.remove_components, "principal component"))
    return names


def overview(result: Tables) -> dict[str, str]:
    """What was compared, by heading."""
    record, counts = result.record, result.audit.counts
    files = {origin.role: f" from {origin.file}" for origin in result.audit.inputs if origin.file}
    data = f"{counted(counts['CpGs'].kept, 'CpG')}{files.get('methylation', '')}"
    if record.settings.uses_expression:
        n_genes = counted(counts["expression genes"].kept, "gene")
        data += f", and the expression of {n_genes}{files.get('expression', '')}"
    return {
        "Comparison": sentence_case(comparison(result)),
        "Data": data,
        "Analysis": f"{analysis(result)}, by netewas {record.versions.netewas}",
    }


def leading_rows(result: Tables) -> pd.DataFrame:
    """The head of the main table, as text."""
    name = next(name for name, table in result.tables.items() if len(table))
    head = result.tables[name].head(N_ROWS)
    if isinstance(result, PathTables) and len(result.paths):
        head = result.best_paths(N_ROWS)
    head = head.dropna(axis=1, how="all")
    wanted = (c if c in head else STAND_INS.get(c) for c in KEY_COLUMNS[name].split())
    return formatted(head[[column for column in wanted if column in head]])
