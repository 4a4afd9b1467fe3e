"""A result's tables as the report shows them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jinja2.utils import htmlsafe_json_dumps

from netewas.report.columns import Column, described
from netewas.report.wording import rounded
from netewas.results.effects import EffectTerms, wald_interval
from netewas.results.tables import PathTables, Tables, chromosome_names, has_values

ROWS_ON_PAGE = 15
COMPACT: dict[str, Any] = {"separators": (",", ":")}
# The most rows and the most bytes of a table.
MAIN_TABLE, OTHER_TABLE = (50_000, 2_400_000), (3000, 300_000)
# The bytes that the tables and the figures share, which keep a report below 5 MB.
ROOM = 4_500_000
TITLES = {
    "paths": "Paths",
    "genes": "Genes",
    "dmrs": "Regions",
    "pathways": "Pathways",
    "sites": "CpGs",
}
BROWSER = "https://genome.ucsc.edu/cgi-bin/hgTracks?db={}&position="
GENE_SEARCH = "https://www.ncbi.nlm.nih.gov/gene/?term="
# A column is left out where it repeats another,
REPEATS = {
    "q_value_without_factors": "q_value",
    "rank_without_network": "rank",
    "n_loci": "n_genes",
    "adjusted_correlation": "correlation",
}
# and these where all rows have one value.
OPTIONAL = {
    *("n_cpgs", "evidence", "genotype_like", "degree", "network_weight", "selection_probability"),
    *("own_gene", "stable", "leading", "n_stable_paths", "path_score"),
}


@dataclass(frozen=True)
class ShownColumn:
    name: str
    heading: str
    meaning: str
    numeric: bool
    #: The address that a cell's text completes, or nothing.
    link: str


@dataclass(frozen=True)
class Listing:
    """The first rows of a table, as text."""

    name: str
    title: str
    n_rows: int
    columns: list[ShownColumn]
    rows: list[list[str]]
    #: For each row, "1" if it is not significant, and else "0".
    faint: str


def listings(result: Tables, figure_bytes: int) -> list[Listing]:
    """The main table gives way to large figures."""
    main, (most_rows, most_bytes) = result.table_names()[0], MAIN_TABLE
    n_others = len(TITLES.keys() & result.tables.keys()) - 1
    of_main = most_rows, min(most_bytes, ROOM - figure_bytes - n_others * OTHER_TABLE[1])
    return [
        _listing(result, name, *(of_main if name == main else OTHER_TABLE))
        for name in TITLES
        if len(result.tables.get(name, ()))
    ]


def _listing(result: Tables, name: str, most_rows: int, most_bytes: int) -> Listing:
    table, known = result.tables[name], described(result, name)
    head = table.head(most_rows)
    if isinstance(result, PathTables) and name == "paths":
        head = result.best_paths(most_rows)
    shown = _joined(head, result).drop(columns=_redundant(table), errors="ignore")
    shown = shown.dropna(axis=1, how="all")
    shown = shown[[c for c in known if c in shown] + [c for c in shown if c not in known]]
    rows = formatted(shown).to_numpy().tolist()
    # As they will be in the page, where a character can take six bytes or twelve.
    blocks = [rows[start : start + 100] for start in range(0, len(rows), 100)]
    sizes = np.cumsum([len(htmlsafe_json_dumps(block, **COMPACT)) for block in blocks])
    rows = rows[: max(100 * int(np.searchsorted(sizes, most_bytes)), ROWS_ON_PAGE)]

    build, numbers = result.record.study.genome_build, {*shown.select_dtypes("number"), "interval"}
    browser = BROWSER.format(build) if build else ""
    links = {"gene": browser or GENE_SEARCH, "position": browser}
    columns = [
        ShownColumn(c, *known.get(c, Column(c, "")), c in numbers, links.get(c, "")) for c in shown
    ]
    q = head["q_value"].head(len(rows)) if "q_value" in head else pd.Series([0] * len(rows))
    faint = "".join(np.where(q > result.record.settings.fdr, "1", "0"))
    return Listing(name, TITLES[name], len(table), columns, rows, faint)


def _redundant(table: pd.DataFrame) -> list[str]:
    """The columns that say nothing in this run, or nothing that a better one does not."""
    names = [c for c, other in REPEATS.items() if c in table and table[c].equals(table.get(other))]
    names += [column for column in OPTIONAL & {*table} if table[column].nunique() < 2]
    names += ["hazard_ratio", "p_value_without_factors"]
    if has_values(table, "effect"):
        names += ["delta"] + ["score"] * (
            "path_score" not in table and has_values(table, "q_value")
        )
    if has_values(table, "indirect_effect"):
        names += ["slope", "cpg_gene_score", "gene_status_score", "own_gene"]
    return names


def _joined(table: pd.DataFrame, result: Tables) -> pd.DataFrame:
    """With an interval for each standard error, one column of positions, and no repeated names."""
    table = table.copy()
    if has_values(table, "se"):
        shown = EffectTerms.of(result.record).with_interval(table["effect"], table.pop("se"))
        table["effect"], table["interval"] = shown["estimate"], _range(shown["low"], shown["high"])
    if has_values(table, "indirect_se"):
        ends = wald_interval(table["indirect_effect"], table.pop("indirect_se"))
        table["interval"] = _range(*ends)
    if "chr" in table:
        bases = [_text(table.pop(name)) for name in ("pos", "start", "end") if name in table]
        chromosome = chromosome_names(table.pop("chr"))
        place = chromosome + ":" + (bases[0] + "-" + bases[1] if bases[1:] else bases[0])
        table["position"] = place.where((chromosome != "") & (bases[0] != ""))
    if "locus" in table:
        table["locus"] = table["locus"].mask(table["locus"] == table["gene"])
    if "genotype_like" in table:
        table["genotype_like"] = table["genotype_like"].map({True: "yes"})
    if "equivalent_cpgs" in table:
        others = table["equivalent_cpgs"].map(lambda ids: ", ".join(ids.split(";")[1:]))
        table["equivalent_cpgs"] = others.mask(others == "")
    if "top_genes" in table:
        table["top_genes"] = table["top_genes"].map(lambda names: ", ".join(names.split(", ")[:5]))
    if "evidence" in table:
        # Format version 1 called a gene's only CpG the whole gene.
        table["evidence"] = table["evidence"].mask(table["n_cpgs"] == 1, "one CpG")
    return table


def _range(low: pd.Series, high: pd.Series) -> pd.Series:
    return (_text(low) + " to " + _text(high)).where(np.isfinite(high - low))


def formatted(table: pd.DataFrame) -> pd.DataFrame:
    """Every cell as text: three significant digits, yes or no, and nothing where it is missing."""
    return pd.DataFrame({name: _text(values) for name, values in table.items()})


def _text(values: pd.Series) -> pd.Series:
    if pd.api.types.is_bool_dtype(values):
        text = values.map({True: "yes", False: "no"})
    elif pd.api.types.is_float_dtype(values):
        text = values.map(rounded)
    else:
        text = values.astype(str)
    return text.astype(object).where(values.notna(), "")
