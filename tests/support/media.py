"""Test media, made with the ffmpeg program from the real recordings."""

import subprocess

from tests.support.programs import program


def ffmpeg(output, *arguments):
    command = [program("ffmpeg"), "-v", "error", "-y", *map(str, arguments), f"file:{output}"]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    return output
