"""Runs benchmarks one after another, each in its own process: those named, or the usual ones."""

import subprocess
import sys

USUAL = ("vad", "faces", "onset", "room", "turns", "framing", "switching", "cast_cpu")


def main() -> None:
    failed = []
    for name in sys.argv[1:] or USUAL:
        print(f"\n== {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
