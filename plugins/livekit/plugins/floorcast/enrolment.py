"""The forms in which a voice may be given to the VAD or the turn gate."""

from livekit import rtc

from floorcast.media.audio import AudioSource, load_samples
from floorcast.voice.stage import Profile, VoiceStage

from .audio_frames import pcm_of

Enrolment = AudioSource | rtc.AudioFrame
"""An audio or video file, an array at 16 kHz, or a frame at any rate."""


def load_profile(stage: VoiceStage, enrolment: Enrolment | None) -> Profile | None:
    """Blocks while it reads the recording and runs the model."""
    if enrolment is None:
        return None
    if isinstance(enrolment, rtc.AudioFrame):
        return stage.enroll(load_samples(pcm_of(enrolment), enrolment.sample_rate))
    return stage.enroll(load_samples(enrolment))
