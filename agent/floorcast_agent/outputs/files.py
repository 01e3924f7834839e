"""Opens the outputs so that a run that fails leaves existing files as they were."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Protocol, TextIO

from floorcast.engine import Tick
from floorcast.errors import FloorcastError
from floorcast.media.file import MediaFile
from floorcast_agent.outputs.text import EventLines, Rttm, ScoreLines


class Output(Protocol):
    def write(self, tick: Tick) -> None: ...

    def finish(self) -> None: ...


def check_distinct(inputs: Sequence[Path], outputs: Sequence[Path | None]) -> None:
    taken = {path.resolve(): "an input" for path in inputs}
    for path in outputs:
        if path is None or _is_stream(path):
            continue
        if use := taken.get(path.resolve()):
            raise FloorcastError(f"cannot write {path}: it is also {use}")
        taken[path.resolve()] = "another output"


def open_outputs(
    stack: ExitStack,
    call: Mapping[str, MediaFile],
    events: Path | None,
    scores: Path | None,
    rttm: Path | None,
    render: Path | None,
    boxes: bool,
    plot: Path | None,
) -> list[Output]:
    """The files take their places when `stack` closes without an error."""

    def draft(path: Path) -> Path:
        return stack.enter_context(_replacing(path))

    def text(path: Path) -> TextIO:
        return stack.enter_context(draft(path).open("w", encoding="utf-8"))

    outputs: list[Output] = [EventLines(text(events) if events else sys.stdout)]
    if scores:
        outputs.append(ScoreLines(text(scores)))
    if rttm:
        outputs.append(Rttm(text(rttm), list(call)))
    if render:
        from floorcast_agent.outputs.render import Render

        outputs.append(stack.enter_context(closing(Render(draft(render), call, boxes))))
    if plot:
        from floorcast_agent.outputs.plot import Plot

        outputs.append(Plot(draft(plot), list(call)))
    return outputs


def _is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device() or path.parent == Path("/dev")


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    if _is_stream(path):
        yield path
        return
    target = path.resolve()
    if target.is_dir():
        raise FloorcastError(f"cannot write {path}: it is a folder")
    try:
        folder = tempfile.TemporaryDirectory(prefix=".floorcast-", dir=target.parent)
    except OSError as error:
        raise FloorcastError(f"cannot write {path}: {error.strerror}") from error
    with folder:
        draft = Path(folder.name, path.name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
