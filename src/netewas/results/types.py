"""What the two analyses return."""

from pathlib import Path

from netewas.io.output_folder import Folder
from netewas.report import page, summary
from netewas.results.saving import save
from netewas.results.tables import GeneTables, PathTables, Tables


class Result(Tables):
    """Tables that can be summarized, shown and saved."""

    def save(self, directory: Folder, force: bool = False, *, report: bool = True) -> Path:
        """Write the tables, ``run.json``, ``subnetwork.graphml`` and ``report.html``.

        The files appear together or not at all, and other files in the folder are left alone.
        `netewas.load` reads the result back.

        Parameters
        ----------
        directory : path
            Created if it is missing.
        force : bool
            Replace a result that is already there.
        report : bool
            False leaves out ``report.html``, whose figures take most of the time.

        Returns
        -------
        Path
            The folder.
        """
        return save(self, directory, bool(force), bool(report))

    def summary(self) -> str:
        """The findings in plain words, and the first rows of the main table."""
        return summary.as_text(self)

    def to_html(self) -> str:
        """The report, as one page that needs no other file."""
        return page.full_report(self)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return page.notebook_view(self)


class GeneRanking(GeneTables, Result):
    """The result of `rank_genes`. ``docs/output.md`` explains every column.

    Attributes
    ----------
    genes : DataFrame
        Every gene, best first.
    sites : DataFrame
        Every pair of a CpG and its gene, best first.
    dmrs : DataFrame or None
        The best runs of neighbouring CpGs, where positions are known.
    pathways : DataFrame or None
        The tested pathways, best first.
    edges : DataFrame or None
        ``gene1 gene2 weight``: the network among the first 1,000 genes.
    stability : DataFrame or None
        ``gene alpha n_selected probability``: the first 200 genes' selection probabilities
        along the path, where ``n_selected`` is the mean size of a fit.
    """


class PathFindings(PathTables, Result):
    """The result of `find_paths`. ``docs/output.md`` explains every column.

    Attributes
    ----------
    paths : DataFrame
        The best CpG → gene → status paths, best first.
    sites, genes : DataFrame
        Every CpG and every expressed gene, best first.
    """
