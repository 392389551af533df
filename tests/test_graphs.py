import numpy as np
import pytest
import scipy.sparse as sp
from maxent_cases import documents
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from semicvx import TooLargeError
from semicvx.formulations import Graph, knn_graph, neighbors, spanning_tree, topic_graph
from semicvx.formulations.graphs import _topic_scores, read_graph
from semicvx.formulations.row_search import search_rows
from semicvx.graph_extension import GraphExtension

X = np.random.default_rng(0).normal(size=(900, 5))
DISTANCES = cdist(X, X)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_neighbours_and_tree_match_scipy(form):
    distances, rows = neighbors.nearest_rows(form(X), 4)
    assert_array_equal(rows, DISTANCES.argsort(axis=1)[:, 1:5])
    assert_allclose(distances, np.sort(DISTANCES, axis=1)[:, 1:5])
    length = DISTANCES[tuple(spanning_tree(form(X)).pairs.T)].sum()
    assert length == pytest.approx(minimum_spanning_tree(DISTANCES).sum())


def awkward_rows(kind, rng):
    rows = rng.normal(size=(2300, 12))
    match kind:
        case "far clusters":  # single precision cannot tell their neighbours apart
            return rows + 1e5 * rng.integers(3, size=(2300, 1))
        case "an outlier":
            return np.vstack([rows, 1e9 * rows[:1]])
        case "wide":
            return rows @ rng.normal(size=(12, 130))
        case "ties":
            return (rows > 0.7).astype(np.float32)
        case "common and rare columns":
            return sp.csr_array(rows * (rng.random(rows.shape) < np.linspace(0.01, 0.5, 12)))
        case "rare columns":
            return sp.csr_array(rows * (rng.random(rows.shape) < 0.1))
    return rows * {"huge": 1e100, "tiny": 1e-100}[kind]


@pytest.mark.parametrize(
    "kind",
    ["far clusters", "an outlier", "wide", "ties", "common and rare columns", "rare columns", "huge", "tiny"],
)
@pytest.mark.parametrize("k", [1, 10, 70])
def test_the_screened_search_is_exact(kind, k):
    rows = awkward_rows(kind, np.random.default_rng(k))
    dense = rows.toarray() if sp.issparse(rows) else rows
    truth, noise = cdist(dense[-200:], dense), 1e-7 * sp.issparse(rows)
    for queries, skipped in ((rows[-200:], 0), (None, 1)):
        distances, found = (each[-200:] for each in search_rows(rows, k, queries))
        assert_allclose(distances, np.sort(truth, axis=1)[:, skipped : k + skipped], atol=noise)
        assert_allclose(distances, np.take_along_axis(truth, found, axis=1), atol=noise)
        assert np.diff(np.sort(found, axis=1)).all()
    assert (found != np.arange(len(dense))[-200:, None]).all()


def test_the_search_by_cells_finds_nearly_all_neighbours(monkeypatch):
    monkeypatch.setattr(neighbors, "EXACT_SEARCH_ROWS", 100)
    distances, rows = neighbors.nearest_rows(X, 4)
    assert_allclose(distances, np.take_along_axis(DISTANCES, rows, axis=1))
    assert np.mean(distances <= np.sort(DISTANCES, axis=1)[:, 4:5] + 1e-9) > 0.97
    assert np.isfinite(neighbors.nearest_rows(X, 300)[0]).all()  # more than the probed cells hold


@pytest.mark.parametrize("build", [knn_graph, spanning_tree])
@pytest.mark.parametrize("rows", [np.repeat(X[:6], 3, axis=0), np.ones((12, 2))])
def test_duplicate_rows_are_joined_with_finite_weights(build, rows):
    graph = build(rows)
    assert graph.weights.sum() == pytest.approx(1) and connected_components(graph.adjacency)[0] == 1


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_the_extension_keeps_its_own_rows(form):
    rows = form(X)
    extension = GraphExtension(rows, np.eye(900), 1)
    rows *= -1
    assert_array_equal(extension(form(X[:5])), np.eye(900)[:5])


def test_entries_stored_in_pieces_give_the_same_neighbours():
    whole = sp.csr_array(X * (np.abs(X) > [0, 0, 1.6, 1.7, 1.8]))
    pieces = sp.csr_array((whole.data.repeat(2) / 2, whole.indices.repeat(2), 2 * whole.indptr))
    assert_array_equal(knn_graph(pieces).pairs, knn_graph(whole.toarray()).pairs)


def test_an_empty_document_is_not_everybodys_neighbour():
    documents = normalize(np.vstack([np.random.default_rng(0).normal(size=(60, 200)), np.zeros(200)]))
    assert np.count_nonzero(knn_graph(sp.csr_array(documents), 3).pairs == 60) == 3


def test_pairs_and_matrices_give_the_same_graph():
    graph = Graph.from_pairs(3, [(0, 1), (2, 1), (1, 0), (2, 2)], [1, 1, 2, 9])
    assert_allclose(read_graph(graph.adjacency.toarray(), X[:3]).weights, [0.75, 0.25])
    assert_allclose((graph.differences(2).T @ graph.differences(2)).toarray(), graph.laplacian.toarray())
    with pytest.raises(ValueError, match="row numbers"):
        Graph.from_pairs(3, [(0, 3)])
    with pytest.raises(TooLargeError, match="knn"):
        spanning_tree(np.zeros((40_000, 1)))


def test_equalized_rows_have_the_same_degree():
    degrees = (
        Graph.from_pairs(5, [(0, 1), (1, 2), (2, 3)], [1, 2, 7])
        .equalized(np.array([0, 3, 4]))
        .adjacency.sum(axis=1)
    )
    assert degrees[0] == pytest.approx(degrees[3]) and degrees[4] == 0


@pytest.mark.parametrize("rank", [1, 20, 90])
def test_topic_scores_are_those_of_the_singular_vectors(rank):
    rng = np.random.default_rng(rank)
    rows = (rng.normal(size=(100, rank)) * 0.93 ** np.arange(rank)) @ rng.normal(size=(rank, 150))
    U, sizes, _ = np.linalg.svd(rows)
    exact, scores = U[:, :50] * sizes[:50], _topic_scores(sp.csr_array(rows))
    assert_allclose(scores @ scores.T, exact @ exact.T, atol=1e-6 * sizes[0] ** 2)


def test_topics_add_edges_within_classes_to_those_by_words():
    X, y = documents()
    by_words, by_both = knn_graph(X), topic_graph(X)
    assert set(map(tuple, by_words.pairs)) < set(map(tuple, by_both.pairs))
    assert by_both.weights @ np.equal(*y[by_both.pairs].T) > 0.7
    assert_array_equal(topic_graph(X[:40]).pairs, knn_graph(X[:40]).pairs)  # too few rows for topics
