"""Readers of the public data sets, and a generated corpus. docs/results.md describes the files."""

import json
import lzma

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

RCV1_ROWS, RCV1_WORDS, RCV1_WORDS_PER_ROW = 677_399, 47_236, 73


def table(folder, name):
    """X as floats, and y."""
    file = np.load(folder / f"{name}.npz")
    if "X" in file:
        return file["X"].astype(float), file["y"]
    return sp.csr_matrix((file["data"].astype(float), file["indices"], file["indptr"]), file["shape"]), file[
        "y"
    ]


def documents(folder, name):
    with lzma.open(folder / f"{name}.jsonl.xz") as lines:
        return [json.loads(line) for line in lines]


def tfidf(rows, **settings):
    vectorizer = TfidfVectorizer(**{"min_df": 5, "stop_words": "english", "sublinear_tf": True, **settings})
    return vectorizer.fit_transform([row["text"] for row in rows])


def first_labels(rows):
    """The first label of each document, as 0, 1, ..."""
    return np.unique([row["labels"][0] for row in rows], return_inverse=True)[1]


def unit_spread(X):
    """A dense X centred, with mean squared row norm 1. A sparse one as it is."""
    if sp.issparse(X):
        return X
    centred = X - X.mean(axis=0)
    return centred / np.sqrt((centred**2).sum(axis=1).mean())


def shuffled_unit_rows(folder, name):
    if name == "imdb":
        reviews = documents(folder, name)
        X, y = tfidf(reviews), np.array([1 if row["labels"] == ["pos"] else -1 for row in reviews])
    else:
        X, y = table(folder, name)
    if name == "mnist":
        X, y = X[np.isin(y, (3, 8))], np.where(y[np.isin(y, (3, 8))] == 3, 1, -1)
    order = np.random.default_rng(0).permutation(len(y))
    return normalize(sp.csr_matrix(X))[order], y[order]


def keeping(y, rows):
    """``y`` as floats, missing but for ``rows``."""
    partial = np.full(len(y), np.nan)
    partial[rows] = y[rows]
    return partial


def book_set(folder, name, split=0):
    """A set of the book Semi-Supervised Learning, centred and of mean squared row norm 1, with 100 labels."""
    X, y = table(folder, f"sslbook_{name}")
    return unit_spread(X), y, keeping(y, np.load(folder / f"sslbook_{name}.npz")["labeled100"][split])


def generated_corpus(n_rows, seed=0):
    """Unit-length tf-idf rows of RCV1's shape: Zipf words, mixed with those of 40 topics in two classes."""
    rng = np.random.default_rng(seed)
    frequency = 1 / (np.arange(RCV1_WORDS) + 30.0)
    frequency /= frequency.sum()
    topic_words, class_words = (
        rng.integers(RCV1_WORDS // 4, size=(40, 300)),
        rng.integers(3000, size=(2, 300)),
    )
    topic = rng.integers(40, size=n_rows)
    blocks = []
    for topics in np.array_split(topic, n_rows // 20_000 + 1):
        shape = (len(topics), RCV1_WORDS_PER_ROW + 2)  # about two words a row are drawn twice
        words, source = rng.choice(RCV1_WORDS, size=shape, p=frequency), rng.random(shape)
        rank = (300 * rng.random(shape) ** 1.5).astype(int)
        words = np.where(source < 0.2, topic_words[topics[:, None], rank], words)
        words = np.where(source > 0.88, class_words[topics[:, None] % 2, rank], words).ravel()
        starts = np.arange(0, words.size + 1, shape[1])
        block = sp.csr_matrix((-np.log(frequency[words]), words, starts), (len(topics), RCV1_WORDS))
        block.sum_duplicates()
        blocks.append(normalize(block))
    return sp.vstack(blocks, format="csr"), 2 * (topic % 2) - 1
