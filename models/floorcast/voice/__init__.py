"""The personal VAD, speaker encoders and enrolment."""
