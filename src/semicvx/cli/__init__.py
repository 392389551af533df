"""The ``semicvx`` command. Its subcommands import the package themselves, which keeps ``--help`` quick."""

import click

from .bounds import bounds
from .compare import compare
from .label import label


@click.group(commands=[label, compare, bounds], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="semicvx")
def main() -> None:
    """Semi-supervised learning as explicit mathematical programs."""
