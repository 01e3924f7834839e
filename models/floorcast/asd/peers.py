"""Tells the CAST block which faces of a batch share a scene."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def peer_table(face_counts: Sequence[int]) -> NDArray[np.int64]:
    """For faces listed scene by scene, the rows of each face's scene, padded with -1.

    It is as wide as the largest scene, so the cost is linear in the number of scenes.
    """
    counts = np.asarray(face_counts, np.int64)
    column = np.arange(counts.max())
    first = np.cumsum(counts) - counts
    table = np.where(column < counts[:, None], first[:, None] + column, -1)
    return np.repeat(table, counts, axis=0)
