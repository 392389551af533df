"""Draw the README's picture: two moons under the SVM and the S3VM, and the bounds on the latter."""

from matplotlib.figure import Figure
from pages import FIGURES
from sklearn.datasets import make_moons

from semicvx import SDPSVM, compare_relaxations, formulations, hide_labels, plots

PARAMETERS = {"C": 10, "C_unlabeled": 10, "kernel": "rbf", "gamma": 4, "positive_fraction": 0.5}

if __name__ == "__main__":
    X, truth = make_moons(54, noise=0.06, random_state=0)
    y = hide_labels(truth, 4, per_class=True, random_state=0)
    relaxed = SDPSVM(**PARAMETERS).fit(X, y)
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    *planes, bounds = figure.subplots(1, 3)
    for ax, model, title in zip(
        planes, (relaxed.baseline_, relaxed), ("SVM on 4 labels", "S3VM, through its SDP"), strict=True
    ):
        plots.plot_boundary(model, X, margin=False, ax=ax)
        plots.plot_labels(X, y, model.transduction_, truth, ax=ax).set_title(title)
    plots.plot_bounds(compare_relaxations(formulations.s3vm(X, y, **PARAMETERS)), ax=bounds)
    bounds.set_title("Bounds on that S3VM")
    bounds.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), borderaxespad=0, ncols=2, frameon=False)
    figure.savefig(FIGURES / "overview.png", dpi=100)
