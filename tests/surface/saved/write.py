"""Write the samples of the current format version: `python tests/surface/saved/write.py`.

Run it when the format changes before a release. The samples of a released version stay as they are.
"""

from pathlib import Path

import netewas as ne
from netewas.results.saving import FORMAT_VERSION

#: Names that a spreadsheet or a parser would take for something else.
NAMES = ["=1+1", "1e5", "001", "'q", "G5"]


def main():
    demo = ne.simulate.demo()
    genes = [gene for gene in demo.true_genes if gene in demo.expression.index][: len(NAMES)]
    names = dict(zip(genes, NAMES, strict=True))
    annotation = demo.annotation[demo.annotation["gene"].isin(genes)].groupby("gene").head(3)
    study = ne.Study(
        demo.methylation.loc[annotation["cpg"].unique()],
        demo.samples,
        status="status",
        case=1,
        covariates=["age"],
        annotation=annotation.replace({"gene": names})[1:],
        expression=demo.expression.loc[genes].rename(names),
    )
    ranking = ne.rank_genes(study, pathways={"set": NAMES[:3]}, n_subsamples=4, n_jobs=1)
    halves = {name: ne.ewas(study.subset(range(n, 200, 2))) for n, name in enumerate(NAMES[:2])}
    pooled = ne.meta_analyze(halves, pathways={"set": NAMES[:3]})
    for result in (ranking, ne.find_paths(study, n_subsamples=4, n_jobs=1), ne.ewas(study), pooled):
        folder = Path(__file__).parent / f"version_{FORMAT_VERSION}" / result.kind
        result.save(folder, force=True, report=False)


if __name__ == "__main__":
    main()
