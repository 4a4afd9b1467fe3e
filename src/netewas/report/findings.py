"""What a run found, in sentences that name the leading genes, regions, pathways and paths."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from netewas.model.other_traits import Groups, Number, Survival
from netewas.report.wording import at_rate, counted, listed, rounded, sentence_case
from netewas.results.effects import EffectTerms, mean_columns, wald_interval
from netewas.results.run import CisCounts, FactorFindings, GeneFindings, GeneSettings, PathSettings
from netewas.results.tables import GeneTables, PathTables, has_values

N_MAIN_LEADERS, N_OTHER_LEADERS = 5, 3


class Finding(NamedTuple):
    text: str
    #: The best of what it counts: each one's name, and its effect in words.
    leaders: Sequence[tuple[str, str]] = ()


def findings(result: Any) -> list[Finding]:
    """The main finding first."""
    return _of_genes(result) if isinstance(result, GeneTables) else _of_paths(result)


def _of_genes(ranking: GeneTables) -> list[Finding]:
    genes, record = ranking.genes, ranking.record
    if not has_values(genes, "q_value"):
        return [Finding(f"{counted(len(genes), 'gene')} ranked. This method gives no error rate.")]
    called, terms = ranking.called(genes), EffectTerms.of(record)
    own = record.findings if isinstance(record.findings, GeneFindings) else None
    text = f"{_association(len(called), len(genes), ranking)} {at_rate(record.settings.fdr)}."
    if own and own.n_loci_called not in (None, own.n_genes_called):
        text += f" They lie at {own.n_loci_called:,} loc{'us' if own.n_loci_called == 1 else 'i'}."
    found = [Finding(text, _leading_genes(ranking, called, terms))]

    cpgs = ranking.sites.drop_duplicates("cpg")
    passed = ranking.called(cpgs)
    text = f"Tested one by one, {len(passed):,} of {counted(len(cpgs), 'CpG')} passed at that rate"
    if len(passed) and terms.is_signed:
        n_up = int((passed["effect" if "effect" in passed else "delta"] > 0).sum())
        text += f": {n_up:,} {terms.direction(True)} and {len(passed) - n_up:,} "
        text += terms.level(False)
    text += "."
    if own and own.n_genotype_like_called:
        text += f" {own.n_genotype_like_called:,} of them may measure a genotype."
    # A leading CpG is named here unless a gene's finding can stand for it.
    leading = passed.head(N_OTHER_LEADERS)
    best = leading[leading["gene"].isna() | called.empty].to_dict("records")
    found.append(Finding(text, [(row["cpg"], _effect(row, terms)) for row in best]))

    if ranking.dmrs is not None:
        regions = ranking.called(ranking.dmrs)
        text = f"{sentence_case(counted(len(regions), 'region'))} of neighbouring CpGs passed."
        best = regions.head(N_OTHER_LEADERS).to_dict("records")
        found.append(Finding(text, [(region_name(row), _effect(row, terms)) for row in best]))
    if ranking.pathways is not None:
        enriched = ranking.called(ranking.pathways)
        text = f"{len(enriched):,} of {counted(len(ranking.pathways), 'pathway')} passed."
        best = enriched.head(N_OTHER_LEADERS).to_dict("records")
        found.append(Finding(text, [(row["pathway"], _pathway(row, terms)) for row in best]))
    if own and own.factors:
        found.append(Finding(_hidden_factors(own.factors)))
    return found


def _hidden_factors(factors: FactorFindings) -> str:
    """What was done about them and why, with the number of genes called either way."""
    if not factors.n_estimated:
        return {
            "requested": "No hidden factors were adjusted for, as requested.",
            "too few features": "There are too few features to estimate hidden factors.",
            "none found": "No hidden factors were found.",
        }[factors.reason]
    many, share = counted(factors.n_estimated, "hidden factor"), f"{factors.share_of_trait:.0%}"
    without = (
        f"{factors.n_called_without_factors:,}" if factors.n_called_without_factors else "none"
    )
    decision = {
        "requested": f"The tests adjust for {many}, as requested.",
        "estimated": f"The tests adjust for {many}, such as cell composition or a batch would "
        f"give, which explain {share} of the trait.",
        "as large as in tumours": f"The tests do not adjust for the {many} found: they go with "
        "the trait and are as large as in tumours, so they are taken as part of the disease.",
        "determine the trait": f"The tests do not adjust for the {many} found: they explain "
        f"{share} of the trait, and cannot be told apart from it.",
    }[factors.reason]
    return (
        f"{decision} {sentence_case(counted(factors.n_called_with_factors or 0, 'gene'))} passed "
        f"with the adjustment, and {without} without."
    )


def _association(n_called: int, n_genes: int, ranking: GeneTables) -> str:
    study, settings = ranking.record.study, ranking.record.settings
    genes, beyond = f"{n_called:,} of {counted(n_genes, 'gene')}", ""
    what = (
        "the spread of methylation" if EffectTerms.of(ranking.record).of_spread else "methylation"
    )
    if isinstance(settings, GeneSettings) and settings.min_delta:
        beyond = f" by more than {settings.min_delta:g}" + " per unit" * (study.kind == Number.kind)
    if study.kind in (Number.kind, Survival.kind):
        trait = study.status if study.kind == Number.kind else "survival"
        return f"In {genes}, {what} is associated with {trait}{beyond}"
    between = " between the groups" * (study.kind == Groups.kind)
    return f"{genes} differ{'s' * (n_called == 1)} in {what}{between}{beyond}"


def _leading_genes(
    ranking: GeneTables, called: pd.DataFrame, terms: EffectTerms
) -> list[tuple[str, str]]:
    """Genes that share their top CpG are named together."""
    leaders, means = [], mean_columns(terms.study)
    for row in called.drop_duplicates("top_cpg").head(N_MAIN_LEADERS).to_dict("records"):
        cpg, names = row["top_cpg"], called["gene"][called["top_cpg"] == row["top_cpg"]].tolist()
        if len(names) > 3:
            names[2:] = [f"{len(names) - 2} more"]
        text = f"at {cpg}, {_effect(row, terms)}"
        if means and not terms.is_signed and not terms.of_spread:
            site = ranking.sites[ranking.sites["cpg"] == cpg].iloc[0]
            order = sorted(means, key=lambda group: site[means[group]])
            text = (
                f"at {cpg}, highest in {order[-1]} and lowest in {order[0]} {_effect(row, terms)}"
            )
        if row.get("direction") == "mixed":
            text += "; other CpGs of the gene go the opposite way"
        leaders.append((listed(names), text))
    return leaders


def region_name(region: Any) -> str:
    genes = "" if pd.isna(region["genes"]) else f" in {region['genes']}"
    place = f"{region['chr']}:{region['start']:,}–{region['end']:,}"
    return f"{place} ({region['n_cpgs']} CpGs{genes})"


def _effect(row: dict[Any, Any], terms: EffectTerms) -> str:
    """A row's direction, effect, interval and q-value."""
    if "effect" in row:
        shown = terms.with_interval(pd.Series([row["effect"]]), pd.Series([row["se"]]))
        estimate, low, high = map(rounded, shown.iloc[0])
        parts = [f"{terms.name.lower()} {estimate}, 95% CI {low} to {high}"]
    else:
        parts = [f"unadjusted difference {rounded(row['delta'])}"]
    if "effect_beta" in row:
        parts.append(f"{rounded(row['effect_beta'])} in beta")
    q = "the gene's q" if "top_cpg" in row else "q"
    text = f"({'; '.join(parts)}; {q} = {row['q_value']:.2g})"
    if terms.is_signed:
        text = f"{terms.direction(_sign_of(row) > 0)} {text}"
    return text + "; it may measure a genotype" * bool(row.get("genotype_like"))


def _sign_of(row: Any) -> float:
    """Results of format version 1 have the unadjusted difference only."""
    return row.get("effect", row["delta"])


def _pathway(row: dict[Any, Any], terms: EffectTerms) -> str:
    text = counted(row["n_genes"], "gene")
    if pd.notna(row.get("direction")):
        up, down = (f"{row[column]:,}" for column in ("n_up", "n_down"))
        text += f", with {up} clearly {terms.direction(True)} and {down} {terms.level(False)}"
    return f"{text} (q = {row['q_value']:.2g})"


def _of_paths(found: PathTables) -> list[Finding]:
    settings, paths, counts = found.record.settings, found.paths, found.record.findings
    if not isinstance(settings, PathSettings):
        return [Finding(f"{counted(len(found.sites), 'CpG')} ranked. This method finds no paths.")]
    n_genes = f"{len(found.called(found.genes)):,} of {counted(len(found.genes), 'gene')}"
    text = f"The expression of {n_genes} is associated with the trait at that rate."
    expression = Finding(f"{text} {_hidden_factors(counts.factors)}" if counts.factors else text)
    if paths.empty:
        text = f"No path was found {at_rate(settings.fdr)}: no CpG was chosen for a leading gene."
        return [Finding(text), expression]
    called = found.called(paths)
    text = f"{sentence_case(counted(len(called), 'path'))} passed {at_rate(settings.fdr)}"
    text += f", through {counted(called['gene'].nunique(), 'gene')}" if len(called) else ""
    if n_unlisted := counts.n_significant - len(called):
        text += f"; {n_unlisted:,} more passed, but score too low to be listed"
    best = called.head(N_MAIN_LEADERS).to_dict("records")
    leaders = [(f"{path['cpg']} → {path['gene']}", _path(found, path)) for path in best]
    kinds = _kinds(counts.cis, counts.n_significant, settings.window) if counts.cis else []
    caveat = (
        "A path links a CpG to a gene's expression, and that to the trait. Both links are "
        "associations, and do not show a cause."
    )
    return [Finding(f"{text}.", leaders), *map(Finding, kinds), expression, Finding(caveat)]


def _path(found: PathTables, path: dict[Any, Any]) -> str:
    gene = found.genes[found.genes["gene"] == path["gene"]].iloc[0]
    terms = EffectTerms.of(found.record, expression=True)
    correlation = path.get("adjusted_correlation", path["correlation"])
    direction = terms.direction(_sign_of(gene) > 0)
    text = (
        f"more methylation goes with {'more' if correlation > 0 else 'less'} expression (r = "
        f"{correlation:.2f}), and expression is {direction}"
    )
    numbers = f"q = {path['q_value']:.2g}"
    if pd.notna(path.get("indirect_effect")):
        ends = wald_interval(path["indirect_effect"], path["indirect_se"])
        effect, (low, high) = rounded(path["indirect_effect"]), map(rounded, ends)
        numbers = f"indirect effect {effect}, 95% CI {low} to {high}; {numbers}"
    return f"{path['kind']}; {text} ({numbers})" if "kind" in path else f"{text} ({numbers})"


def _kinds(cis: CisCounts, n_passed: int, window: int | None) -> list[str]:
    if not cis.n_pairs:
        return [
            "Every path is trans, because no CpG is placed at an expressed gene. An annotation "
            "with those genes would add cis paths, which are found with far more power."
        ]
    where = f"within {window:,} bases of" if cis.has_positions else "annotated to"
    apart = (
        f"{counted(cis.n_genes_apart, 'expressed gene')} could be joined to no CpG by name or "
        "position, and can have trans paths only."
    )
    kinds = (
        f"Those that passed are {cis.n_significant:,} cis, with the CpG {where} its gene, and "
        f"{n_passed - cis.n_significant:,} trans. Each kind has its own q-values."
    )
    return [*[kinds] * (n_passed > 0), *[apart] * (cis.n_genes_apart > 0)]
