"""floorcast download"""

from pathlib import Path
from typing import Annotated

import typer

from floorcast.errors import FloorcastError

_DEFAULTS = ("cast", "firered", "yunet")


def download(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[MODEL]...",
            help="cast, cast-msdwild, mimi, firered, ecapa or yunet.",
            show_default=" ".join(_DEFAULTS),
        ),
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option("--from", exists=True, help="Take the files from this folder, or this file."),
    ] = None,
) -> None:
    """Fetch the published models and convert them, once, so that serving needs no torch."""
    from floorcast.runtime.published import PUBLISHED

    if unknown := [name for name in names or () if name not in (*PUBLISHED, "yunet")]:
        raise FloorcastError(
            f"there is no model {unknown[0]!r}: give {', '.join(PUBLISHED)}, yunet"
        )
    if source is None:
        wanted: dict[str, Path | None] = dict.fromkeys(names or _DEFAULTS)
    else:
        wanted = dict.fromkeys(names or _models_in(source), source)
    if not wanted:
        files = ", ".join(model.file.name for model in PUBLISHED.values())
        raise FloorcastError(f"{source} has none of {files}")
    failed = []
    for name, origin in wanted.items():
        try:
            _get(name, origin)
            needed = PUBLISHED[name].needs if name in PUBLISHED else None
            if needed and needed not in wanted:
                _get(needed, origin if origin and needed in _models_in(origin) else None)
        except FloorcastError as error:
            typer.echo(f"{name}: {error}", err=True)
            failed.append(name)
    if failed:
        raise FloorcastError(f"not ready: {', '.join(failed)}")


def _models_in(source: Path) -> list[str]:
    from floorcast.runtime.downloads import find_in
    from floorcast.runtime.published import PUBLISHED

    return [
        name
        for name, model in PUBLISHED.items()
        if source.name == model.file.name or find_in(source, model.file)
    ]


def _get(name: str, source: Path | None) -> None:
    from floorcast.faces.yunet import YUNET
    from floorcast.runtime.downloads import fetch
    from floorcast.runtime.published import PUBLISHED, install, require

    if name == "yunet":
        if source is not None:
            raise FloorcastError("it needs no conversion: pass its folder to --faces")
        path, terms = fetch(YUNET), "MIT"
    else:
        path, terms = install(name, source) if source else require(name), PUBLISHED[name].terms
    typer.echo(f"{name}: ready in {path}\n  terms: {terms}")
