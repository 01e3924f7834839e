"""Limits on input, set above real use. docs/limits.md says what happens at each."""

MAX_PICTURE_PIXELS = 8192 * 4320
MAX_FACES = 32
MAX_PARTICIPANTS = 1000
MIN_ENROLMENT_SPEECH_SECONDS = 1.0
MAX_ENROLMENT_SECONDS = 600.0
