"""``semicvx bounds``."""

from pathlib import Path
from typing import Any

import click

from .options import NEW_FILE, kernel_option, load_example, reading_options, seed_option
from .running import cleaning_up, stopping_at_once, subcommand, worded

_ROWS = 24
_LABELS = 4


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("--rows", type=click.IntRange(3), help=f"How many rows to draw.  [default: {_ROWS}]")
@click.option("--labels", type=click.IntRange(2), help=f"How many keep their label.  [default: {_LABELS}]")
@click.option(
    "--time-limit", type=click.FloatRange(0), default=10.0, show_default=True, help="Seconds a method."
)
@click.option("--plot", type=NEW_FILE, help="Also draw the bounds, into this PNG, PDF or SVG.")
@kernel_option
@reading_options
@seed_option
@subcommand
def bounds(
    data: tuple[str, ...],
    rows: int | None,
    labels: int | None,
    time_limit: float,
    plot: Path | None,
    kernel: str | None,
    seed: int,
    progress: bool,
    **reading: Any,
) -> None:
    """Show the relaxations of one S3VM side by side.

    DATA is digits, cancer, moons, or a file as for `semicvx label`. Of more than two classes, the first half in
    sorted order stands against the others.
    """
    with stopping_at_once():
        from ..bounds import compare_relaxations
        from .figures import bounds_figure, require_figure_path, save_figure

        if plot:
            require_figure_path(plot, [Path(each) for each in data])
        example, name = load_example(data, kernel, reading), ", ".join(data)
        n_known = len(example.labels.labeled)
        rows = rows or min(_ROWS, len(example.y))
        labels = labels or max(2, min(_LABELS, n_known, rows - 1))
        if not labels < rows <= len(example.y):
            raise click.UsageError(
                f"--rows must be above --labels, and at most the {len(example.y)} rows of {name}."
            )
        if labels > n_known:
            raise click.UsageError(f"--labels must be at most the {n_known} labels of {name}.")
        program = example.program(rows, labels, seed)
        click.echo(f"{name}, {program.title}\n")
        table = compare_relaxations(program, time_limit=time_limit, verbose=progress, random_state=seed)
    status = table["status"].str.split(": ", n=1)
    formats = ["{:.4f}", "{:.4f}", "{:.1%}", "{:.2f}", "{}"]
    shown = table.assign(status=status.str[0]).rename_axis(None)
    click.echo(shown.to_string(formatters=[each.format for each in formats], na_rep="", col_space=10))
    click.echo(
        "\nThe optimum lies between every bound and every objective. A status is of the method's own program."
    )
    for method, reason in status.str[1].dropna().items():
        click.echo(f"{method}: {worded(reason)}")
    if plot:
        with cleaning_up():
            save_figure(bounds_figure(table), plot)
