"""Synthetic speech, and the mouth shapes that go with it."""

import subprocess
from tempfile import NamedTemporaryFile

import numpy as np
from scipy import signal
from scipy.io import wavfile
from scipy.ndimage import gaussian_filter1d

from floorcast.units import FRAME_SAMPLES, SAMPLE_RATE, Floats, Samples

_LEVEL = 10 ** (-23 / 20)


def say(voice: str, text: str) -> Samples:
    """The words in an espeak-ng voice, with no silence around them."""
    with NamedTemporaryFile() as wav:
        subprocess.run(["espeak-ng", "-w", wav.name, "-v", voice, "-s", "165", text], check=True)
        rate, pcm = wavfile.read(wav.name)
    samples = signal.resample_poly(np.trim_zeros(pcm).astype(float), SAMPLE_RATE, rate)
    return np.asarray(samples * _LEVEL / samples.std(), np.float32)


def mouth_shapes(samples: Samples) -> tuple[Floats, Floats]:
    """Each frame's opening and spread: the jaw follows the first formant, the lips the second."""

    def band(low: float, high: float) -> Floats:
        sections = signal.butter(4, (low, high), "bandpass", fs=SAMPLE_RATE, output="sos")
        frames = signal.sosfiltfilt(sections, samples).reshape(-1, FRAME_SAMPLES)
        # Lips move a little before the sound that they make.
        return np.asarray(gaussian_filter1d(np.roll(frames.std(axis=1), -1), 0.7), np.float32)

    first, second = band(450, 1400), band(1800, 3200)
    opening = np.tanh(first / (0.8 * _LEVEL))
    spread = np.tanh((3 * second - first) / _LEVEL)
    return opening, spread
