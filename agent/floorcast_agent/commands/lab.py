"""`floorcast eval` and `floorcast train`, which the lab carries out."""

import typer

from floorcast.errors import FloorcastError

FORWARD_ALL = {"allow_extra_args": True, "ignore_unknown_options": True}


def evaluate(context: typer.Context) -> None:
    """Measure a model on labelled recordings."""
    _forward(["eval", *context.args])


def train(context: typer.Context) -> None:
    """Train the bundled voice or face model."""
    _forward(["train", *context.args])


def _forward(arguments: list[str]) -> None:
    from floorcast_lab.__main__ import main

    try:
        main(arguments)
    except ModuleNotFoundError as error:
        raise FloorcastError(
            f"{error.name} is missing: install the lab extra with pip install '.[lab]'"
        ) from error
