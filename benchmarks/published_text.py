"""Joachims' text experiments (ICML 1999), for results.py: a few training documents, and the test set unlabeled."""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd
import real_data
import snowballstemmer
from matplotlib.figure import Figure
from pages import FIGURES, as_markdown
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.naive_bayes import MultinomialNB

from semicvx import TSVM, formulations, solve
from semicvx.plots import BLUE, GREY, ORANGE

N_DRAWS = 10
METHODS = ["naive Bayes", "SVM", "TSVM"]
MORE_LABELS = [20, 50, 120, 300, 1000, 3000]
UNLABELED_SHARES = [1 / 64, 1 / 16, 1 / 4, 1]


@dataclass(frozen=True)
class Experiment:
    file: str
    n_labels: int
    topics: tuple[str, ...]
    published: tuple[float, float, float]


EXPERIMENTS = {
    "Reuters": Experiment(
        "reuters21578",
        17,
        ("earn", "acq", "money-fx", "grain", "crude", "trade", "interest", "ship", "wheat", "corn"),
        (35.9, 48.4, 60.8),
    ),
    "WebKB": Experiment("webkb", 9, ("course", "faculty", "project", "student"), (46.1, 57.2, 62.4)),
    "Ohsumed": Experiment("ohsumed_single", 120, ("C23", "C14", "C04", "C10", "C20"), (39.6, 48.6, 53.5)),
}


class Corpus:
    """Counts of stems, the topics of each document, and the official split."""

    def __init__(self, folder, experiment):
        rows = [row for row in real_data.documents(folder, experiment.file) if row["split"] != "unused"]
        words = CountVectorizer(stop_words="english", token_pattern=r"[a-zA-Z]{2,}").build_analyzer()
        stem = functools.cache(snowballstemmer.stemmer("porter").stemWord)
        counter = CountVectorizer(analyzer=lambda row: map(stem, words(row["text"])), min_df=3)
        self.counts = counter.fit_transform(rows)
        self.topics = np.array([[topic in row["labels"] for topic in experiment.topics] for row in rows])
        is_test = np.array([row["split"] == "test" for row in rows])
        self.train, self.test = np.flatnonzero(~is_test), np.flatnonzero(is_test)

    def draw(self, n_labels, rng):
        """One training set for all topics: random documents, drawn again until every topic occurs."""
        while True:
            rows = rng.choice(self.train, n_labels, replace=False)
            if self.topics[rows].any(axis=0).all():
                return rows

    def breakevens(self, n_labels, *, log_tf=False, share="auto", unlabeled_share=1):
        """By draw, topic and method, always on the whole test set."""
        X = TfidfTransformer(sublinear_tf=log_tf).fit_transform(self.counts)
        rng, scores = np.random.default_rng(0), []
        for repeat in range(N_DRAWS):
            known, shuffled = self.draw(n_labels, rng), np.random.default_rng(repeat).permutation(self.test)
            used = np.concatenate([known, np.sort(shuffled[: round(unlabeled_share * len(shuffled))])])
            rows, tested = X[used], X[self.test]
            counts = self.counts[
                :, np.unique(self.counts[known].indices)
            ]  # the words that naive Bayes has seen
            for y in self.topics.T:
                bayes = MultinomialNB().fit(counts[known], y[known])
                model = TSVM(positive_fraction=y[self.test].mean() if share == "true" else share)
                model.fit(rows, real_data.keeping(y[used], range(n_labels)))
                rankings = (
                    bayes.predict_joint_log_proba(counts[self.test]) @ [-1, 1],
                    model.baseline_.decision_function(tested),
                    model.decision_function(tested),
                )
                scores.append([breakeven(ranking, y[self.test]) for ranking in rankings])
        return np.reshape(scores, (N_DRAWS, -1, len(METHODS)))


def breakeven(scores, is_positive):
    """The precision, in percent, of as many top-ranked rows as there are positives."""
    return 100 * is_positive[np.argsort(-scores)[: is_positive.sum()]].mean()


@functools.cache
def corpus(folder, name):
    return Corpus(folder, EXPERIMENTS[name])


def _summary(scores):
    gains = np.diff(scores.mean(axis=1))[:, -1]
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    return [*scores.mean(axis=(0, 1)), f"{gains.mean():+.1f} ± {error:.1f}"]


def text(folder):
    means, shares, losses = {}, {}, []
    for name, experiment in EXPERIMENTS.items():
        run = functools.partial(corpus(folder, name).breakevens, experiment.n_labels)
        _, svm, tsvm = experiment.published
        scores = run()
        means[f"**{name}**, published"] = [*experiment.published, f"{tsvm - svm:+.1f}"]
        means[f"{name}, ours"] = _summary(scores)
        means[f"{name}, ours with log tf"] = _summary(run(log_tf=True))
        shares[name] = [run(share=share)[..., -1].mean() for share in (None, "true")]
        losses += [
            f"{name} `{topic}` ({svm:.1f} to {tsvm:.1f})"
            for topic, (_, svm, tsvm) in zip(experiment.topics, scores.mean(axis=0), strict=True)
            if tsvm < svm
        ]
    return [
        as_markdown(means, "Breakeven %", [*METHODS, "TSVM's gain"]),
        f"With plain tf, our TSVM is below our SVM on these topics: {', '.join(losses) or 'none'}.",
        as_markdown(shares, "TSVM with plain tf", ["at the labeled share", "told the true share"]),
    ]


def text_curves(folder):
    figure = Figure(figsize=(9, 5.4), layout="constrained")
    for (name, experiment), (top, bottom) in zip(EXPERIMENTS.items(), figure.subplots(2, 3).T, strict=True):
        data, few = corpus(folder, name), experiment.n_labels
        counts = [few, *(n for n in MORE_LABELS if 2 * few <= n <= len(data.train))]
        _draw_curves(top, {n: data.breakevens(n) for n in counts})
        top.set(title=name, xlabel=f"labeled rows ({len(data.test):,} unlabeled)")
        parts = {round(s * len(data.test)): data.breakevens(few, unlabeled_share=s) for s in UNLABELED_SHARES}
        _draw_curves(bottom, parts)
        bottom.set(xlabel=f"unlabeled rows ({few} labeled)")
    figure.supylabel("mean precision/recall breakeven, %", fontsize="medium")
    figure.legend(*top.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(FIGURES / "text-curves.png", dpi=110)
    return ["![Breakeven against the numbers of labeled and unlabeled rows](figures/text-curves.png)"]


def _draw_curves(ax, scores):
    for column, (method, colour, marker) in enumerate(zip(METHODS, (GREY, BLUE, ORANGE), "^so", strict=True)):
        draws = pd.DataFrame({count: each[..., column].mean(axis=1) for count, each in scores.items()})
        ax.errorbar(list(scores), draws.mean(), draws.sem(), color=colour, marker=marker, ms=4, label=method)
    ax.set_xscale("log")
    ax.set_xticks(list(scores), [f"{count:,}" for count in scores])
    ax.minorticks_off()


def six_documents(_folder):
    documents = [
        *("nuclear and", "nuclear physics atom and", "atom and"),
        *("parsley basil and", "parsley salt and", "basil salt and"),
    ]
    X = CountVectorizer().fit_transform(documents)
    y = ["physics", None, None, None, None, "cooking"]
    model = TSVM(positive_fraction=0.5).fit(X, y)
    optimum = solve(formulations.s3vm(X, y, positive_fraction=0.5), "exact")
    columns = {
        "Given": [label or "" for label in y],
        "SVM's score": model.baseline_.transduction_scores_,
        "TSVM's score": model.transduction_scores_,
        "TSVM": model.transduction_,
        "Exact optimum": model.classes_[(optimum["y"] > 0) * 1],
    }
    rows = dict(zip(documents, zip(*columns.values(), strict=True), strict=True))
    return [as_markdown(rows, "Words", list(columns), "+.2f")]
