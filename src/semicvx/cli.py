"""The ``semicvx`` command. Its subcommands import the package themselves, which keeps ``--help`` quick."""

import click

EXAMPLES = click.Choice(["digits", "cancer", "moons"])


@click.group()
@click.version_option(package_name="semicvx")
def main() -> None:
    """Semi-supervised learning as explicit mathematical programs."""


@main.command()
@click.argument("data", type=EXAMPLES)
@click.option("--labels", type=int, help="How many rows keep their label.  [default: a few per class]")
@click.option("--draws", type=click.IntRange(1), default=1, show_default=True, help="Draws of those rows.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Seeds the draws.")
def compare(data: str, labels: int | None, draws: int, seed: int) -> None:
    """Hide all but a few labels, and show each method beside the supervised baseline."""
    from . import comparison, datasets

    example = getattr(datasets, data)()
    n_rows, n_classes = len(example.y), len(set(example.y))
    n_labels = example.n_labels if labels is None else labels
    if not n_classes <= n_labels < n_rows:
        raise click.BadParameter(f"{data} takes {n_classes} to {n_rows - 1} labels.", param_hint="--labels")
    settings = ", ".join(f"{name}={value}" for name, value in example.parameters.items())
    click.echo(
        f"{data}: {n_rows:,} rows, {n_classes} classes, {n_labels} labels; {settings}; draws={draws}\n"
    )
    methods = comparison.standard_methods(**example.parameters)
    table = comparison.compare(methods, example.X, example.y, n_labels, n_draws=draws, random_state=seed)
    click.echo(comparison.as_text(table))
    click.echo(
        "\nScores are accuracy on the hidden rows; gains are in points over the supervised SVM on the same draw."
    )


@main.command()
@click.argument("data", type=EXAMPLES)
@click.option("--rows", type=click.IntRange(4), default=24, show_default=True, help="How many rows to draw.")
@click.option(
    "--labels", type=click.IntRange(2), default=4, show_default=True, help="How many keep their label."
)
@click.option(
    "--time-limit", type=click.FloatRange(0), default=10.0, show_default=True, help="Seconds a method."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Seeds the draw.")
@click.option(
    "--plot", type=click.Path(dir_okay=False), help="Also draw the bounds, into this PNG, PDF or SVG."
)
def bounds(data: str, rows: int, labels: int, time_limit: float, seed: int, plot: str | None) -> None:
    """Show the relaxations of one S3VM side by side. Of the digits, 0 to 4 stand against 5 to 9."""
    from . import datasets
    from .bounds import compare_relaxations

    example = getattr(datasets, data)()
    if not labels < rows <= len(example.y):
        raise click.UsageError(
            f"--rows must be above --labels, and at most the {len(example.y)} rows of {data}."
        )
    program = example.program(rows, labels, seed)
    click.echo(f"{data}, {program.title}\n")
    table = compare_relaxations(program, time_limit=time_limit, random_state=seed)
    status = table["status"].str.split(": ", n=1)
    formats = ["{:.4f}", "{:.4f}", "{:.1%}", "{:.2f}", "{}"]
    shown = table.assign(status=status.str[0]).rename_axis(None)
    click.echo(shown.to_string(formatters=[each.format for each in formats], na_rep="", col_space=10))
    click.echo(
        "\nThe optimum lies between every bound and every objective. A status is of the method's own program."
    )
    for name, reason in status.str[1].dropna().items():
        click.echo(f"{name}: {reason}")
    if plot:
        from matplotlib.figure import Figure

        from .plots import plot_bounds

        figure = Figure(figsize=(7, 4), layout="constrained")
        plot_bounds(table, figure.subplots())
        try:
            figure.savefig(plot, dpi=150)
        except (OSError, ValueError) as error:
            raise click.ClickException(f"Cannot write --plot {plot}: {error}") from error
