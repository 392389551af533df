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


def stemmed_tfidf(stories, **settings):
    words = TfidfVectorizer(stop_words="english", token_pattern=r"[a-zA-Z]{2,}").build_analyzer()
    stem = functools.cache(snowballstemmer.stemmer("porter").stemWord)
    return real_data.tfidf(
        stories, analyzer=lambda text: map(stem, words(text)), stop_words=None, min_df=3, **settings
    )


def draw(topics, train, rng):
    """One training set for all topics: random stories, drawn again until every topic occurs."""
    while True:
        rows = rng.choice(train, N_LABELS, replace=False)
        if topics[rows].any(axis=0).all():
            return rows


def run(stories, X, share_is_told=False):
    train, test = (np.flatnonzero([row["split"] == split for row in stories]) for split in ("train", "test"))
    topics = np.array([[topic in row["labels"] for topic in TOPICS] for row in stories])
    rng, scores = np.random.default_rng(0), np.empty((N_DRAWS, len(TOPICS), 2))
    for repeat in range(N_DRAWS):
        used = np.concatenate([draw(topics, train, rng), test])
        for topic, is_positive in enumerate(topics[used].T):
            share = is_positive[N_LABELS:].mean() if share_is_told else "auto"
            model = TSVM(positive_fraction=share).fit(
                X[used], real_data.keeping(is_positive, range(N_LABELS))
            )
            for column, fit in enumerate((model.baseline_, model)):
                hidden = fit.transduction_scores_[N_LABELS:], is_positive[N_LABELS:]
                scores[repeat, topic, column] = breakeven(*hidden)
    scores = np.concatenate([scores, scores.mean(axis=1, keepdims=True)], axis=1)
    errors = np.diff(scores).std(axis=0, ddof=1).ravel() / np.sqrt(N_DRAWS)
    return [
        {"topic": topic, "SVM": svm, "TSVM": tsvm, "gain": tsvm - svm, "its standard error": error}
        for topic, (svm, tsvm), error in zip([*TOPICS, "mean"], scores.mean(axis=0), errors, strict=True)
    ]


if __name__ == "__main__":
    stories = [
        row for row in real_data.documents(data_folder(__doc__), "reuters21578") if row["split"] != "unused"
    ]
    features = {
        "stems, tf (the paper's)": stemmed_tfidf(stories, sublinear_tf=False),
        "stems, log tf": stemmed_tfidf(stories, sublinear_tf=True),
        "words, log tf": real_data.tfidf(stories),
    }
    show("Breakeven by topic: stems, log tf, default parameters", run(stories, features["stems, log tf"]), 1)
    means = [
        {"features": name, "share": "told" if told else "auto", **run(stories, X, share_is_told=told)[-1]}
        for name, X in features.items()
        for told in (False, True)
    ]
    show("Mean breakeven. A share that is told comes from the hidden labels.", means, 1)
