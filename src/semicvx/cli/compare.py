"""``semicvx compare``."""

from typing import Any

import click

from .options import jobs_option, kernel_option, load_example, metric_options, reading_options, seed_option
from .running import stopping_at_once, subcommand


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("--labels", type=int, help="How many rows keep their label.  [default: a few per class]")
@click.option("--draws", type=click.IntRange(1), default=1, show_default=True, help="Draws of those rows.")
@metric_options
@kernel_option
@reading_options
@jobs_option
@seed_option
@subcommand
def compare(
    data: tuple[str, ...],
    labels: int | None,
    draws: int,
    metric: str,
    positive: str | None,
    top: int | None,
    kernel: str | None,
    jobs: int | None,
    seed: int,
    progress: bool,
    **reading: Any,
) -> None:
    """Hide all but a few labels, and show each method beside the supervised baseline.

    DATA is digits, cancer, moons, or a file as for `semicvx label`.
    """
    with stopping_at_once(jobs is None):
        from .. import comparison
        from ..files.target import class_named

        example, name = load_example(data, kernel, reading), ", ".join(data)
        n_known, n_classes = len(example.labels.labeled), len(example.labels.classes)
        n_labels = example.n_labels if labels is None else labels
        if n_known == n_classes:
            raise ValueError(f"{name} has one label for each class, so none can be hidden. Label more rows.")
        if not n_classes <= n_labels < n_known:
            raise click.BadParameter(
                f"{name} takes {n_classes} to {n_known - 1} labels.", param_hint="--labels"
            )
        settings = ", ".join(f"{key}={value}" for key, value in example.parameters.items())
        click.echo(
            f"{name}: {len(example.y):,} rows, {n_classes} classes, {n_labels} labels; {settings}; draws={draws}\n"
        )
        table = comparison.compare(
            comparison.standard_methods(**example.parameters),
            example.X,
            example.labels,
            n_labels,
            metric=metric,
            pos_label=None if positive is None else class_named(positive, example.labels),
            k=top,
            n_draws=draws,
            n_jobs=jobs,
            verbose=progress,
            random_state=seed,
        )
    click.echo(comparison.as_text(table))
    click.echo(
        f"\nScores are {metric} on the {n_known - n_labels:,} hidden rows; gains are in points over the "
        "supervised SVM on the same draw."
    )
