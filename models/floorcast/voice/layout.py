"""The sizes and rules that the bundled personal VAD's training and streaming agree on."""

from pathlib import Path

from floorcast.units import HOP_SAMPLES

BLOCK_HOPS = 5
"""The networks step once a block: 50 ms, which is one LiveKit audio frame."""
BLOCK_SAMPLES = BLOCK_HOPS * HOP_SAMPLES
HISTORY_SAMPLES = 352
"""How far a block's first spectrum reaches back before the block."""
QUIET_SPEECH = 0.3
QUIET_BLOCKS = 6
"""After this many blocks with no hop above QUIET_SPEECH, the speaker network rests."""


def weight_file(folder: Path, part: str) -> Path:
    return folder / f"voice-{part}.onnx"
