"""``semicvx label``."""

import inspect
import json
from functools import partial
from pathlib import Path
from typing import Any

import click

import semicvx

from .options import FILE, NEW_FILE, jobs_option, kernel_option, metric_options, reading_options, seed_option
from .running import cleaning_up, stopping_at_once, subcommand

METHODS = {
    "safe": "SafeClassifier",
    "tsvm": "TSVM",
    "wellsvm": "WellSVM",
    "sdpsvm": "SDPSVM",
    "s4vm": "S4VM",
    "umvp": "UMVP",
    "maxent": "MaxEnt",
    "svm": "SVM",
}
_PARAMETERS = {"positive": "pos_label", "top": "k", "jobs": "n_jobs"}
_SETTINGS = ("metric", "positive", "top", "kernel", "kernel_rank", "time_limit", "jobs")


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=FILE)
@click.option(
    "-o", "--output", required=True, type=NEW_FILE, help="A .csv, .tsv, .xlsx or .parquet file to write."
)
@reading_options
@click.option(
    "--method",
    type=click.Choice(list(METHODS), case_sensitive=False),
    default="safe",
    show_default=True,
    help="The estimator.",
)
@metric_options
@kernel_option
@click.option(
    "--kernel-rank", metavar="N", type=click.IntRange(1), help="Approximate the kernel through N rows."
)
@click.option(
    "--time-limit", metavar="SECONDS", type=click.FloatRange(0), help="Then keep the best model so far."
)
@jobs_option
@seed_option
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@click.option("--plot", type=NEW_FILE, help="Also draw the report, into this PNG, PDF or SVG.")
@subcommand
def label(
    files: tuple[Path, ...],
    output: Path,
    method: str,
    seed: int,
    as_json: bool,
    plot: Path | None,
    progress: bool,
    **options: Any,
) -> None:
    """Fill in a file's empty labels, and say whether the unlabeled rows helped.

    FILE is a CSV, TSV, Excel or Parquet table with a --target column, or one or more SVMlight files, in which
    label 0 marks unlabeled rows. The output has every row and column of FILE, and predicted_label, label_score
    and label_given.
    """
    settings = {name: options.pop(name) for name in _SETTINGS}
    with stopping_at_once(settings["jobs"] is None):
        from ..files import Reading, read_dataset
        from ..files.output import added_columns, replacing, require_writable, writer_for
        from ..files.target import class_named
        from ..jobs import run_jobs
        from ..safe.reading import require_room
        from . import account, figures

        require_writable(output, files)
        if plot:
            figures.require_figure_path(plot, [*files, output])
        vet = require_room if method == "safe" else None
        (dataset,) = run_jobs(
            [partial(read_dataset, files, Reading(**options), vet)], verbose=progress, title="reading"
        )
        write = writer_for(dataset, output)
        if settings["positive"] is not None:
            settings["positive"] = class_named(settings["positive"], dataset.target.labels)
        model = _estimator(method, settings, random_state=seed, verbose=progress)
        (preparation,) = run_jobs([partial(_fit, model, dataset)], verbose=progress, title="fitting")
        added = added_columns(dataset, model.transduction_, _scores(model, settings))
        told = account.describe_reading(dataset, preparation) | account.describe_fit(dataset, model)

    with cleaning_up(), replacing(output) as draft:
        run_jobs([partial(write, draft, added)], verbose=progress, title="writing")
        if plot:
            figures.save_figure(figures.labeling_figure(told, added.iloc[:, 1][~added.iloc[:, 2]]), plot)
    if as_json:
        click.echo(json.dumps(told | {"output": str(output), "added_columns": list(added)}, indent=2))
    else:
        click.echo(f"{account.reading_as_text(told)}\n\n{account.fit_as_text(told)}\n")
        click.echo(f"Wrote {output}, with {', '.join(added)}.")


def _estimator(method: str, settings: dict[str, Any], **wishes: Any) -> Any:
    """An option that the method has no use for is refused, not dropped."""
    kind = getattr(semicvx, METHODS[method])
    taken = inspect.signature(kind).parameters
    parameters = {name: value for name, value in wishes.items() if name in taken}
    for option, value in settings.items():
        if (name := _PARAMETERS.get(option, option)) in taken and value is not None:
            parameters[name] = value
        elif value not in (None, "accuracy") and option != "positive":
            raise click.UsageError(f"--method {method} takes no --{option.replace('_', '-')}.")
    if parameters.get("metric") == "accuracy":
        parameters.pop("pos_label", None)  # it then only turns the score
    return kind(**parameters)


def _fit(model: Any, dataset: Any) -> Any:
    """Returns the preparation of the columns, if they needed one."""
    if type(model).__name__ == METHODS["safe"]:
        return model.fit(dataset.X, dataset.target.labels).preparation_
    X, preparation = dataset.prepared()
    model.fit(X, dataset.target.labels)
    return preparation


def _scores(model: Any, settings: dict[str, Any]) -> Any:
    """The score of the positive class where there is one, else of each row's own class."""
    import numpy as np

    scores = model.transduction_scores_
    scores = np.c_[-scores, scores] if scores.ndim == 1 else scores
    scored = model.transduction_ if settings["metric"] == "accuracy" else model.classes_[-1]
    scored = scored if settings["positive"] is None else settings["positive"]
    return scores[np.arange(len(scores)), np.searchsorted(model.classes_, scored)]
