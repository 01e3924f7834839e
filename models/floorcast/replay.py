"""Plays files through the engine, as fast as it goes."""

from collections.abc import Iterator, Mapping
from itertools import count

from floorcast.engine import Engine, Tick
from floorcast.media.file import AudioChunk, MediaFile
from floorcast.units import FRAME_RATE, SAMPLE_RATE

# Longer steps batch the voice model better; shorter ones hold fewer pictures.
_STEP_FRAMES = 10


def replay(engine: Engine, files: Mapping[str, MediaFile]) -> Iterator[Tick]:
    """Starts all files together, one participant each. A participant leaves as its file ends."""
    readers = {participant: iter(file) for participant, file in files.items()}
    waiting = {participant: next(reader, None) for participant, reader in readers.items()}
    for participant in files:
        engine.join(participant)
    end = 0.0
    for frame in count(_STEP_FRAMES, _STEP_FRAMES):
        until = frame / FRAME_RATE
        for participant, chunk in waiting.items():
            while chunk and chunk.time < until:
                if isinstance(chunk, AudioChunk):
                    engine.push_audio(participant, chunk.samples, chunk.time)
                    end = max(end, chunk.time + len(chunk.samples) / SAMPLE_RATE)
                else:
                    engine.push_picture(participant, chunk.picture, chunk.time)
                    end = max(end, chunk.time + 1 / FRAME_RATE)
                chunk = next(readers[participant], None)
            waiting[participant] = chunk
        if not any(waiting.values()):
            break
        yield engine.advance(until)
        for participant in [participant for participant, chunk in waiting.items() if not chunk]:
            engine.leave(participant)
            del waiting[participant]
    yield engine.advance(end)
    yield engine.close()
