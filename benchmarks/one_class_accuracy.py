"""The two experiments of Crammer and Chechik (ICML 2004): retrieval on Reuters, and gene sets in lymphoma."""

import warnings

import numpy as np
import pandas as pd
import real_data
from matplotlib.figure import Figure
from measure import run_parts, show
from pages import FIGURES
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize, scale
from sklearn.svm import OneClassSVM

from semicvx import BregmanBall, OneClassIB

TOPICS = ["earn", "acq", "money-fx", "grain", "crude"]
RECALLS = [0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9]
N_WORDS, N_SPLITS, N_BALLS = 2000, 5, 5
N_RANDOM_SETS = 1000
CURVES = FIGURES / "one-class-reuters.png"


def precision_at(recall, scores, is_positive):
    """In percent, at the first rank that reaches this recall."""
    ranks = np.flatnonzero(is_positive[np.argsort(-scores, kind="stable")]) + 1
    found = int(np.ceil(recall * len(ranks)))
    return 100 * found / ranks[found - 1]


def rankings(P, tfidf, train, test):
    """For each recall, each model is fitted to hold that share of the training stories, and scores the others."""
    X, new = P[train], P[test]
    gamma = 1 / (
        N_WORDS * X.toarray().var()
    )  # OneClassSVM's default; given as matrices, its fits share the kernel
    kernels = {
        "OneClassSVM": (rbf_kernel(X, gamma=gamma), rbf_kernel(new, X, gamma=gamma)),
        "OneClassSVM, linear tf-idf": [(tfidf[rows] @ tfidf[train].T).toarray() for rows in (train, test)],
    }
    for recall in RECALLS:
        models = {
            "OneClassIB": OneClassIB(fraction=recall, divergence="kl"),
            f"OneClassIB, {N_BALLS} balls": OneClassIB(fraction=recall, divergence="kl", n_balls=N_BALLS),
            "BregmanBall": BregmanBall(fraction=recall, divergence="kl"),
        }
        for name, model in models.items():
            yield name, recall, model.fit(X).score_samples(new)
        for name, (gram, similarities) in kernels.items():
            peer = OneClassSVM(kernel="precomputed", nu=1 - recall).fit(gram)
            yield name, recall, similarities @ np.bincount(peer.support_, peer.dual_coef_[0], len(train))


def reuters(folder):
    stories = [row for row in real_data.documents(folder, "reuters21578") if row["split"] != "unused"]
    vectorizer = CountVectorizer(max_features=N_WORDS, stop_words="english", token_pattern=r"[a-zA-Z]{2,}")
    counts = vectorizer.fit_transform([row["text"] for row in stories])
    has_words = counts.getnnz(axis=1) > 0
    P, tfidf = normalize(counts[has_words], "l1"), TfidfTransformer().fit_transform(counts[has_words])
    rng, rows = np.random.default_rng(0), []
    for topic in TOPICS:
        is_positive = np.array([topic in row["labels"] for row in stories])[has_words]
        for _ in range(N_SPLITS):
            train = rng.permutation(np.flatnonzero(is_positive))[: is_positive.sum() // 2]
            test = rng.permutation(np.setdiff1d(np.arange(len(is_positive)), train))
            for model, recall, scores in rankings(P, tfidf, train, test):
                rows.append(
                    (topic, model, round(100 * recall), precision_at(recall, scores, is_positive[test]))
                )
    table = pd.DataFrame(rows, columns=["topic", "model", "recall", "precision"])
    curves = table.pivot_table("precision", ["recall", "model"], "topic", sort=False)
    show(
        f"Precision in percent, mean of {N_SPLITS} splits",
        curves.assign(mean=curves.mean(axis=1)).reset_index(),
        1,
    )
    draw(curves)


def draw(curves):
    figure = Figure(figsize=(11, 2.9), layout="constrained")
    for ax, topic in zip(figure.subplots(1, len(TOPICS), sharey=True), TOPICS, strict=True):
        for marker, (model, curve) in zip("osd^v", curves[topic].groupby("model", sort=False), strict=True):
            ax.plot(100 * np.array(RECALLS), curve.to_numpy(), marker=marker, markersize=4, label=model)
        ax.set(title=topic, xlabel="recall %", ylim=(0, 103))
    figure.axes[0].set_ylabel("precision %")
    figure.legend(handles=ax.lines, loc="outside lower center", ncols=len(ax.lines), frameon=False)
    figure.savefig(CURVES, dpi=90)
    print(f"The curves are in {CURVES}.")


def survival_z(signatures, time, has_died):
    """The Cox score statistic of each row, with Breslow's ties. Positive if high values die sooner."""
    at_risk = time >= time[has_died, None]
    weights = (at_risk / at_risk.sum(axis=1, keepdims=True)).T
    means = signatures @ weights
    variances = signatures**2 @ weights - means**2
    return (signatures[:, has_died] - means).sum(axis=1) / np.sqrt(variances.sum(axis=1))


def lymphoma(folder):
    """Genes are the rows, standardized so that distance is correlation. A set's signature is its mean."""
    file, rng = np.load(folder / "lymphoma_rosenwald.npz"), np.random.default_rng(0)
    genes, outcomes = scale(file["X"].astype(float)).T.copy(), (file["time"], file["y"] == 1)

    def described(name, inside):
        signature = genes[inside].mean(
            axis=0
        )  # its variance is the mean correlation, each gene's own included
        return {
            f"{name} z": survival_z(signature[None], *outcomes)[0],
            f"{name} correlation": signature.var(),
        }

    def compared(inside):
        size = int(inside.sum())
        ball = BregmanBall(fraction=size / len(genes)).fit(genes)
        nearest = np.argsort(-ball.score_samples(genes))[:size]
        row = {"genes": size, **described("IB", inside), **described("ball", nearest)}
        drawn = rng.permuted(np.tile(inside, (N_RANDOM_SETS, 1)), axis=1)
        chance = np.abs(survival_z(drawn @ genes, *outcomes))
        return row | {
            "random |z|": np.median(chance),
            "random above IB %": 100 * (chance >= abs(row["IB z"])).mean(),
        }

    path = OneClassIB().path(genes).drop_duplicates("size").query("size < @genes.shape[0]")
    show(
        "Sets along K",
        [{"K": K, **compared(inside)} for K, inside in zip(path["K"], path["inside"], strict=True)],
    )
    labels = OneClassIB(n_balls=10).fit(genes).labels_
    show(
        "Ten balls that hold 10% of the genes", [compared(labels == ball) for ball in range(labels.max() + 1)]
    )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Ball . of")  # 5% of a small topic is too few stories for every ball
    run_parts(__doc__, reuters, lymphoma)
