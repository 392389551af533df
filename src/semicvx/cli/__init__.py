"""The ``semicvx`` command. Its subcommands import the package themselves, which keeps ``--help`` quick."""

import os

import click

from .bounds import bounds
from .compare import compare
from .label import label


@click.group(commands=[label, compare, bounds], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="semicvx")
def main() -> None:
    """Semi-supervised learning as explicit mathematical programs."""
    # Arrow's own allocator reserves a gigabyte of addresses, which `ulimit -v` counts.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
