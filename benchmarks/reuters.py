"""Joachims' Reuters experiment (ICML 1999): 17 training stories, and the 3,299 test stories unlabeled."""

import functools

import numpy as np
import real_data
import snowballstemmer
from measure import data_folder, show
from sklearn.feature_extraction.text import TfidfVectorizer

from semicvx import TSVM

TOPICS = ["earn", "acq", "money-fx", "grain", "crude", "trade", "interest", "ship", "wheat", "corn"]
N_LABELS, N_DRAWS = 17, 10


def breakeven(scores, is_positive):
    """The precision, in percent, of as many top-ranked rows as there are positives."""
    return 100 * is_positive[np.argsort(-scores)[: is_positive.sum()]].mean()


def stemmed_tfidf(stories):
    words = TfidfVectorizer(stop_words="english", token_pattern=r"[a-zA-Z]{2,}").build_analyzer()
    stem = functools.cache(snowballstemmer.stemmer("porter").stemWord)
    return real_data.tfidf(stories, analyzer=lambda text: map(stem, words(text)), stop_words=None, min_df=3)


def draw(is_positive, train, rng):
    """Random training stories, drawn again until both classes occur."""
    while True:
        rows = rng.choice(train, N_LABELS, replace=False)
        if 0 < is_positive[rows].sum() < N_LABELS:
            return rows


def run(stories, X, **parameters):
    train, test = (np.flatnonzero([row["split"] == split for row in stories]) for split in ("train", "test"))
    rng, rows = np.random.default_rng(0), []
    for topic in TOPICS:
        is_positive, scores = np.array([topic in row["labels"] for row in stories]), []
        for _ in range(N_DRAWS):
            used = np.concatenate([draw(is_positive, train, rng), test])
            model = TSVM(**parameters).fit(X[used], real_data.keeping(is_positive[used], range(N_LABELS)))
            fits = model.baseline_, model
            scores.append([breakeven(fit.transduction_scores_[N_LABELS:], is_positive[test]) for fit in fits])
        rows.append({"topic": topic, **dict(zip(("SVM", "TSVM"), np.mean(scores, axis=0), strict=True))})
    means = {method: np.mean([row[method] for row in rows]) for method in ("SVM", "TSVM")}
    return [*rows, {"topic": "mean", **means}]


if __name__ == "__main__":
    stories = [
        row for row in real_data.documents(data_folder(__doc__), "reuters21578") if row["split"] != "unused"
    ]
    show("Breakeven, stemmed tf-idf, default parameters", run(stories, stemmed_tfidf(stories)), digits=1)
    show("The same without stemming", run(stories, real_data.tfidf(stories))[-1:], digits=1)
