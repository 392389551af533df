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
@click.option("--draws", type=click.IntRange(1), default=3, show_default=True, help="Draws of those rows.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Seeds the draws.")
def compare(data: str, labels: int | None, draws: int, seed: int) -> None:
    """Hide all but a few labels, and show each method beside the supervised baseline."""
    from . import datasets
    from .comparison import accuracy_table, standard_methods

    example = getattr(datasets, data)()
    n_rows, n_classes = len(example.y), len(set(example.y))
    n_labels = example.n_labels if labels is None else labels
    if not n_classes <= n_labels < n_rows:
        raise click.BadParameter(f"{data} takes {n_classes} to {n_rows - 1} labels.", param_hint="--labels")
    settings = ", ".join(f"{name}={value}" for name, value in example.parameters.items())
    click.echo(
        f"{data}: {n_rows:,} rows, {n_classes} classes, {n_labels} labels, {draws} draws; {settings}\n"
    )
    methods = standard_methods(**example.parameters)
    table = accuracy_table(methods, example.X, example.y, n_labels=n_labels, n_draws=draws, random_state=seed)
    formats = ["{:.1f}", "{:+.1f}", "{:+.1f}", "{:.2f}"]
    click.echo(table.to_string(formatters=[each.format for each in formats], col_space=11))
    click.echo(
        "\nAccuracy is on the hidden rows; gains are in points over the supervised SVM on the same draw."
    )
