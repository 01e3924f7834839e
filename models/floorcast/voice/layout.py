"""The sizes that the bundled personal VAD's networks, training and streaming agree on."""

BANDS = 64
BLOCK_HOPS = 5
"""The heavier networks step once a block: 50 ms, which is one LiveKit audio frame."""
PATCH_HOPS = 8
"""How many mel frames the speaker encoder reads at each block."""
SILERO_WINDOW = 576
"""How many samples Silero reads at each block."""
CHANGE_HOPS = 2
"""The hop network compares each mel frame with the one this long before."""
