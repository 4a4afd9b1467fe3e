"""What the network and the other sources of the prior did, in sentences."""

from netewas.report.wording import counted, sentence_case
from netewas.results.run import NetworkFindings, Source, SourceName

PHRASES: dict[SourceName, str] = {
    "network": "the network",
    "correlation": "the correlation between genes",
    "mean and variance": "each gene's mean and variance",
    "region": "the regions of the genes' CpGs",
    "gene scores": "the gene scores",
}


def prior_sentences(
    network: NetworkFindings | None, sources: list[Source], n_called: int
) -> list[str]:
    """For the summary. A source that the user did not give is named only if it helped."""
    sentences = []
    by_name = {source.name: source for source in sources}
    if network and not network.helped:
        sentences.append("The network did not help, so ranks and q-values do not use it.")
    if network and network.helped and network.weighted is not False:
        test = f"p = {network.p_value:.2g}" if network.p_value >= 1e-16 else "p < 1e-16"
        sentences.append(
            f"The network helped ({test}): {counted(n_called, 'gene')} passed with it, and "
            f"{network.n_called_without_network:,} without."
        )
    for source in sources:
        if source.weight:
            sentences.append(
                f"{sentence_case(PHRASES[source.name])} helped the ranking: {source.held_with:.0%} "
                "of one half-sample's top genes held in the other half, against "
                f"{source.held_without:.0%} without."
            )
    if "gene scores" in by_name and not by_name["gene scores"].weight:
        sentences.append("The gene scores did not help, so the ranks do not use them.")
    return sentences


def held_out_methods(sources: list[Source]) -> str:
    """For the methods paragraph; empty if no source was weighed."""
    if not sources:
        return ""
    kept = [
        f"{PHRASES[source.name]} (weight {source.weight:.2g})"
        for source in sources
        if source.weight
    ]
    outcome = f"These were used: {'; '.join(kept)}." if kept else "No predictor was kept."
    return (
        "For the ranking only, predictors of a gene's statistic were tried in turn "
        f"({'; '.join(PHRASES[source.name] for source in sources)}), and kept if they made the top "
        "2.5% of genes of one half-sample replicate better in the other, over eight splits. "
        f"{outcome}"
    )
