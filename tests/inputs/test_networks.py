"""Networks and gene sets."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from netewas import InputError, read_network
from netewas.io import read_pathways

EDGES = [["GA", "GB"], ["GA", "HLA-Z"]]
GRAPHML = """<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="d0" for="node" attr.name="name" attr.type="string"/><graph edgedefault="directed">
<node id="n0"><data key="d0">GA</data></node><node id="n1"><data key="d0">GB</data></node>
<node id="n2"><data key="d0">HLA-Z</data></node>
<edge source="n1" target="n0"/><edge source="n0" target="n2"/></graph></graphml>"""
BIOGRID = """#BioGRID Interaction ID|Entrez Gene Interactor A|Official Symbol Interactor A|\
Official Symbol Interactor B|Experimental System Type|Score|Organism ID Interactor A|\
Organism ID Interactor B
1|11|GA|GB|physical|-|9606|9606
2|11|GA|HLA-Z|genetic|-3.1|9606|9606
3|-|GB|Hla-z|physical|-|9606|10090
4|11|GB|GA|physical|-|9606|9606
""".replace("|", "\t")
FILES = {
    "header.csv": "gene1,gene2\nGB,GA\nGA,HLA-Z\nGA,GB\nGA,GA\n",
    "bare.txt": "GA GB\nHLA-Z GA\n",
    "commented.tsv": "# A network\n# FromNode\tToNode\nGA\tGB\nGA\tHLA-Z\n",
    "weights.tsv": "GA\tGB\t0,5\nGA\tHLA-Z\t2\nGB\tHLA-Z\t0\n",
    "own names.csv": "bait,prey,strength\nGA,GB,0.5\nGA,HLA-Z,0.7\n",
    "write.csv": '"","bait","prey"\n"1","GA","GB"\n"2","GA","HLA-Z"\n',
    "write.table": '"bait" "prey"\n"1" "GA" "GB"\n"2" "GA" "HLA-Z"\n',
    "kind last.tsv": "GA\tGB\tbinding\nGA\tHLA-Z\tbinding\n",
    "cytoscape.csv": "source,interaction,target\nGA,pp,GB\nGA,pp,HLA-Z\n",
    "spaces.sif": "GA pp GB HLA-Z\nGE\n",
    "sif.txt": "GE\rGA\tin complex\tGB\rHLA-Z\tpd\tGA\tGA\r",
    "biogrid.tab3.txt": BIOGRID,
    "graphite.csv": '"","src_type","src","dest_type","dest","direction","type"\n'
    '"1","SYMBOL","GA","SYMBOL","GB","directed","Process(activation)"\n'
    '"2","SYMBOL","SYMBOL:GA","SYMBOL","HLA-Z","undirected","Binding"\n'
    '"3","SYMBOL","GA","CHEBI","15422","undirected","Binding"\n',
    "commons.txt": "PARTICIPANT_A\tINTERACTION_TYPE\tPARTICIPANT_B\nGA\tin-complex-with\tGB\n"
    "GA\tcontrols-expression-of\tHLA-Z\nGA\tcontrols-production-of\tCHEBI:9\n\n"
    "PARTICIPANT\tPARTICIPANT_TYPE\nGA\tProteinReference\n",
    "reactome.txt": "Gene1\tGene2\tAnnotation\tDirection\tScore\n"
    "GA\tGB\tcomplex; input\t-\t1.00\nGA\tHLA-Z\tpredicted\t-\t0.91\n",
    "omnipath.tsv": "source\ttarget\tsource_genesymbol\ttarget_genesymbol\nQ1\tQ2\tGA\tGB\n"
    "Q1\tQ3\tGA\tHLA-Z\nCOMPLEX:Q2_Q3\tQ1\tGB_HLA-Z\tGA\n",
    "string web.tsv": "#node1\tnode2\tcoexpression\tcombined_score\nGA\tGB\t0\t0.9\n"
    "GA\tHLA-Z\t0\t0.7\nGB\tHLA-Z\t0.9\t0.4\n",
    "net.graphml": GRAPHML,
    "net.graphml.gz": GRAPHML,
    "adjacency.csv": '"","GB","HLA.Z","GA"\n"GA",1,1,1\n"HLA-Z",0,0,1\n"GB",0,0,1\n',
    "adjacency.table": "GA GB HLA-Z\nGA 0 1 1\nGB 1 0 0\nHLA-Z 1 0 0\n",
    "triangle.tsv": "gene\tGA\tGB\tHLA-Z\nGA\t\t0.5\t0.2\nGB\t\t\t0\nHLA-Z\t\t\t\n",
}


def edges(network):
    return network.edges[["gene1", "gene2"]].to_numpy().tolist()


@pytest.mark.parametrize("name", FILES)
def test_formats(name, write):
    network = read_network(write(name, FILES[name]))
    assert edges(network) == EDGES
    assert list(network.edges["weight"]) == [1, 1]
    assert network.audit.counts["edges"].kept == 2


@pytest.mark.parametrize(
    "text",
    [
        "GENEA\tGENEB\nGENEA\tGENEC\n",
        "GENEA\tpp\tGENEB\nGENEA\tpd\tGENEC\n",
        "gene1,gene3\ngene1,gene2\n",
        "gene1,gene2\nGENE1,GENE2\nGENE1,GENE3\n",
        "GENE1,GENE2\nTP53,MDM2\nTP53,ATM\n",
        "TF1,X,record1\nTF2,X,record2\n",
    ],
)
def test_genes_that_look_like_a_header_or_a_relation(text, write):
    network = read_network(write("network.txt", text))
    assert (len(network.genes), len(network.edges)) == (3, 2)


def test_objects_in_memory():
    graph = nx.MultiDiGraph([*EDGES, ["GB", "GA"]])
    frame = pd.DataFrame(EDGES)
    adjacency = nx.to_pandas_adjacency(nx.Graph(graph))
    named = frame.set_axis(["first", "second"]).assign(note="x")
    for source in (graph, frame, named, frame.set_index(0), adjacency, adjacency > 0):
        assert edges(read_network(source)) == EDGES


def test_merging_keeps_the_largest_weight(write):
    graph = nx.Graph([("GB", "GA", {"weight": 0.75})])
    sources = [
        write("a.tsv", FILES["weights.tsv"]),
        graph,
        read_network(pd.DataFrame([["X", "Y"]])),
    ]
    network = read_network(sources, weighted=True)
    assert network.edges.to_numpy().tolist() == [[*EDGES[0], 0.75], [*EDGES[1], 2], ["X", "Y", 1]]
    assert network.audit.counts["edges"].dropped == {"of weight 0": 1, "repeats": 1}
    strong = read_network(sources[:2], min_score=1)
    assert edges(strong) == EDGES[1:]
    assert "Network 2 of 2 has no edge left" in strong.audit.warnings[0]


def test_string_with_its_info_file(write):
    ids = [f"9606.ENSP9900000000{i}" for i in range(3)]
    rows = [[ids[0], ids[1], 0, 912], [ids[1], ids[0], 0, 912], [ids[0], ids[2], 0, 700]]
    header = ["protein1", "protein2", "neighborhood", "combined_score"]
    links = write("9606.protein.links.txt.gz", [header, *rows, [ids[1], ids[2], 999, 400]], " ")
    with pytest.raises(InputError, match=r"protein\.info"):
        read_network(links)
    info = zip(ids, ["GA", "GB", "HLA-Z"], ['"X" factor; binds 5", too', "b", "c"], strict=True)
    header = ["#string_protein_id", "preferred_name", "annotation"]
    write("9606.protein.info.v12.0.txt.gz", [header, *info])
    assert edges(read_network(links)) == EDGES
    assert list(read_network(links, weighted=True).edges["weight"]) == [0.912, 0.7]
    assert len(read_network(links, min_score=400).edges) == 3
    with pytest.raises(InputError, match=r"from 0 to 1000, and min_score is 0.7"):
        read_network(links, min_score=0.7)


def test_biogrid_by_type(write):
    network = read_network(write("biogrid.txt", BIOGRID), interaction_type="physical")
    assert edges(network) == EDGES[:1]
    dropped = {"in another organism": 1, "of another type": 1, "repeats": 1}
    assert network.audit.counts["edges"].dropped == dropped


def test_ids_are_mapped_before_edges_are_merged(write):
    rows = [["ENSG99000000001.4", "12"], ["12", "GA"], ["GA", "HLA-Z"], ["GA", "2-Sep"]]
    network = read_network(write("net.tsv", rows), gene_map={"ENSG99000000001": "GA", 12: "GB"})
    assert edges(network) == EDGES
    assert "'2-Sep'" in network.audit.warnings[0]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("0,1,0,1\n1,0,1,0\n0,1,0,0\n1,0,0,0\n", {}, "neither two columns"),
        ("GA,0.5\nGB,0.7\n", {}, "neither two columns"),
        ("GA\nGB\n", {}, "neither two columns"),
        (",GA,GB\nGA,1,-0.4\nGB,-0.4,1\n", {}, "line 2, column 'GB': an entry is negative"),
        (",GA,GB,GC\nGA,0,1,0\nGB,1,0,1\n", {}, "not the same genes.*'GC'"),
        ("GA,GB,-1\nGA,GC,2\n", {"weighted": True}, "GA – GB the weight -1"),
        ("from,to,weight\nGA,GB,high\n", {}, "line 2, column 'weight'"),
        ("GA,GB\nGA,GC\nGB\n", {}, "line 3"),
        ("GA,GA\nGB,GB\n", {}, "no edge left of 2.*2 loops"),
        ("GA,GB\n", {"min_score": "high"}, "min_score must be"),
    ],
)
def test_refusals(text, options, message, write):
    with pytest.raises(InputError, match=message):
        read_network(write("network.csv", text), **options)


def test_alignment_follows_the_genes_and_counts_what_is_lost():
    network = read_network(pd.DataFrame([*EDGES, ["GB", "GZ"]]))
    adjacency, audit = network.align(pd.Index(["HLA.Z", "LONE", "Gb", "GA"]))
    expected = [[0, 0, 0, 1], [0, 0, 0, 0], [0, 0, 0, 1], [1, 0, 1, 0]]
    np.testing.assert_array_equal(adjacency.toarray(), expected)
    assert audit.counts["edges"].dropped == {"with a gene outside the study": 1}
    assert network.audit.counts["edges"].kept == 3
    with pytest.raises(InputError, match=r"matches no gene.*'GA'.*'7157'"):
        network.align(pd.Index(["7157"]))
    with pytest.raises(InputError, match="No edge of the network joins"):
        network.align(pd.Index(["GB", "HLA-Z"]))


GMT = "ONE\tna\tGA\tGB\tGA\t\t\nSET,\xa0TWO\tname: x; y, z\tGB\n\nTHREE\t\tGZ\tGA\t1-Mar\n"
SETS = {"ONE": ["GA", "GB"], "SET, TWO": ["GB"], "THREE": ["GA", "GZ"]}


def test_gene_sets(write):
    frame = pd.Series(SETS).explode().rename_axis("pathway").reset_index(name="gene")
    for source in (write("sets.gmt.gz", GMT), SETS, frame, write("sets.csv", frame.to_csv())):
        pathways = read_pathways(source)
        assert pathways.members.to_numpy().tolist() == frame.to_numpy().tolist()
    sets, audit = pathways.align(pd.Index(["GZ", "other", "GA"]))
    assert {name: list(genes) for name, genes in sets.items()} == {"ONE": [2], "THREE": [0, 2]}
    assert audit.counts["pathways"].dropped == {"without a gene of the study": 1}
    assert list(read_pathways({"x": ["12"]}, gene_map={12: "GB"}).members["gene"]) == ["GB"]


@pytest.mark.parametrize(
    ("text", "message"),
    [(GMT + "ONE\tna\tGQ\n", "line 5: there is another set"), ("ONE na GA GB\n", "no gene sets")],
)
def test_broken_gene_sets(text, message, write):
    with pytest.raises(InputError, match=message):
        read_pathways(write("sets.gmt", text))


def test_a_weighted_network_is_still_recorded_so_after_a_cut_off():
    edges = pd.DataFrame({"gene1": ["A1", "B1"], "gene2": ["B1", "C1"], "weight": [0.1, 0.5]})
    network = read_network(read_network(edges, weighted=True), min_score=0.3)
    assert network.edges["weight"].tolist() == [0.5] and network.options.weighted
