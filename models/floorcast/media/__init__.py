"""Audio and video files to samples and pictures."""
