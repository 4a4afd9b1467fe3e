"""Effects, regions and hidden factors in words, for every report that has them."""

from typing import Any

import pandas as pd

from netewas.model.other_traits import Groups, Number, Survival
from netewas.model.trait import TwoClasses
from netewas.report.wording import at_rate, counted, rounded, sentence_case
from netewas.results.effects import EffectTerms
from netewas.results.run import RunRecord

# Outside this range, a sentence says how to read λ.
LOW_INFLATION, HIGH_INFLATION = 0.8, 1.2


def association(record: RunRecord, n_called: int, n_tested: int, noun: str) -> str:
    """The main finding, such as "3 of 600 genes differ in methylation at a false ..."."""
    study, settings = record.study, record.settings
    share, beyond = f"{n_called:,} of {counted(n_tested, noun)}", ""
    what = "the spread of methylation" if settings.tests_spread else "methylation"
    if settings.min_delta:
        unit = " per unit" if study.kind == Number.kind else ""
        beyond = f" by more than {settings.min_delta:g}{unit}"
    if study.kind in (TwoClasses.kind, Groups.kind):
        between = " between the groups" if study.kind == Groups.kind else ""
        text = f"{share} {'differs' if n_called == 1 else 'differ'} in {what}{between}"
    else:
        trait = "survival" if study.kind == Survival.kind else study.status
        text = f"In {share}, {what} is associated with {trait}"
    return f"{text}{beyond} {at_rate(settings.fdr)}"


def cell_types(types: pd.DataFrame) -> tuple[str, list[tuple[str, str]]]:
    """A sentence, and each type's findings with what it could have shown."""
    text = (
        "A type without findings may have effects below its smallest detectable one, which is "
        "large for a rare type."
    )
    counts = types["n_sites_called"].map(lambda n: counted(n, "CpG"))
    sizes = types["smallest_detectable_effect"].map(rounded)
    details = counts + " passed; smallest detectable effect " + sizes
    return text, list(zip(types["cell_type"], details, strict=True))


def hidden_factors(factors: Any, noun: str) -> str:
    """What was done about them and why, with the number of ``noun`` called either way."""
    if not factors.n_estimated:
        return f"No hidden factors were adjusted for ({factors.reason})."
    decision = "adjust for" if factors.adjusted else "do not adjust for the"
    without = (
        f"{factors.n_called_without_factors:,}" if factors.n_called_without_factors else "none"
    )
    return (
        f"The tests {decision} {counted(factors.n_estimated, 'hidden factor')} ({factors.reason}). "
        f"Such factors come from cell composition, a batch or the disease, and here explain "
        f"{factors.share_of_trait:.0%} of the trait. "
        f"{sentence_case(counted(factors.n_called_with_factors or 0, noun))} passed with the "
        f"adjustment, and {without} without."
    )


def inflation(found: Any) -> str:
    text = f"The CpGs' genomic inflation factor is λ = {found.inflation:.2f}"
    if found.factors and found.factors.adjusted:
        text += f", and {found.inflation_without_factors:.2f} without the hidden factors"
    if found.inflation < LOW_INFLATION:
        return f"{text}. The tests are conservative in these data, and may miss associations."
    causes = " Either many CpGs are associated, or a batch or cell composition goes with the trait."
    return f"{text}.{causes * (found.inflation > HIGH_INFLATION)}"


def region_name(region: Any) -> str:
    genes = "" if pd.isna(region["genes"]) else f" in {region['genes']}"
    place = f"{region['chr']}:{region['start']:,}–{region['end']:,}"
    name = "" if pd.isna(region.get("name")) else f"{region['name']}, "
    return f"{name}{place} ({counted(region['n_cpgs'], 'CpG')}{genes})"


def effect(row: dict[Any, Any], terms: EffectTerms) -> str:
    """A row's direction, effect, interval and q-value."""
    if "effect" in row:
        shown = terms.with_interval(pd.DataFrame([row]))
        estimate, low, high = map(rounded, shown.iloc[0])
        interval = f", 95% CI {low} to {high}" if pd.notna(row["se"]) else ""
        parts = [f"{terms.name.lower()} {estimate}{interval}"]
    else:
        parts = [f"unadjusted difference {rounded(row['delta'])}"]
    if "hazard_ratio_per_sd" in row:
        ratio, low, high = (rounded(row[f"hazard_ratio_per_sd{e}"]) for e in ("", "_low", "_high"))
        parts.append(f"per SD {ratio}, {low} to {high}")
    if "effect_beta" in row and not terms.on_beta:
        parts.append(f"{rounded(row['effect_beta'])} in beta")
    q = "the gene's q" if "top_cpg" in row else "q"
    text = f"({'; '.join(parts)}; {q} = {row['q_value']:.2g})"
    if terms.is_signed:
        text = f"{terms.direction(row.get('effect', row.get('delta')) > 0)} {text}"
    if "cell_type" in row:
        text = f"in {row['cell_type']}, {text}"
    return text + "; it may measure a genotype" * bool(row.get("genotype_like"))
