"""The options that several subcommands share, and the data and files that they name."""

import codecs
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ..datasets import Example

EXAMPLES = ("digits", "cancer", "moons")
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)


def _separator(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    value = "\t" if value in ("tab", r"\t") else value
    if value is not None and len(value) != 1:
        raise click.BadParameter("Give one character, or 'tab'.")
    return value


def _encoding(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    try:
        return value and codecs.lookup(value).name
    except LookupError as error:
        raise click.BadParameter(str(error)) from error


def _all_of(*options: Callable) -> Callable:
    return lambda function: reduce(lambda inner, option: option(inner), reversed(options), function)


# These arrive as the fields of `files.Reading`.
reading_options = _all_of(
    click.option("--target", metavar="COLUMN", help="The column of labels. SVMlight files take none."),
    click.option("--ignore", metavar="COLUMN", multiple=True, help="A column not to learn from. Repeatable."),
    click.option(
        "--unlabeled", metavar="VALUE", multiple=True, help="Marks unlabeled rows, as empty cells do."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet, if several have the target."),
    click.option(
        "--separator", metavar="CHAR", callback=_separator, help="Between cells.  [default: detected]"
    ),
    click.option(
        "--encoding", metavar="NAME", callback=_encoding, help="Such as cp1250.  [default: detected]"
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="Settles numbers such as 1.234."),
    click.option("--dates", type=click.Choice(["dmy", "mdy"]), help="Settles dates such as 01/02/2024."),
)
metric_options = _all_of(
    click.option(
        "--metric",
        type=click.Choice(["accuracy", "f1", "auc", "top_k"]),
        default="accuracy",
        show_default=True,
        help="What counts as better.",
    ),
    click.option("--positive", metavar="CLASS", help="The class to find.  [default: the last in order]"),
    click.option("--top", metavar="K", type=click.IntRange(1), help="For top_k: how many rows to pick."),
)
kernel_option = click.option(
    "--kernel",
    type=click.Choice(["linear", "rbf", "poly"]),
    help="For the SVM family.  [default for files: linear]",
)
jobs_option = click.option("--jobs", metavar="N", type=int, help="Worker processes; -1 for one a core.")
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    show_default=True,
    help="Seeds all random choices.",
)


def load_example(data: tuple[str, ...], kernel: str | None, reading: dict[str, Any]) -> "Example":
    """A built-in data set or the user's files. How those were read goes to standard error."""
    from .. import datasets
    from ..files import Reading, read_dataset
    from .account import describe_reading, reading_as_text

    if len(data) == 1 and data[0] in EXAMPLES and not any(reading.values()):
        example = getattr(datasets, data[0])()
    else:
        if absent := [each for each in data if not Path(each).is_file()]:
            raise click.UsageError(
                f"{absent[0]} is not a file. The examples, {', '.join(EXAMPLES)}, take no --target."
            )
        dataset = read_dataset([Path(each) for each in data], Reading(**reading))
        X, preparation = dataset.prepared()
        click.echo(reading_as_text(describe_reading(dataset, preparation)) + "\n", err=True)
        example = datasets.of_labels(X, dataset.target.labels)
    if kernel is not None:
        example.parameters.update(kernel=kernel)
    return example
