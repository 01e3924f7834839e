"""`python -m floorcast_lab train|eval voice|faces ...`"""

import argparse
import importlib
import sys

from floorcast.errors import FloorcastError

_MODULES = {"train": "train", "eval": "evaluate"}


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="floorcast")
    parser.add_argument("command", choices=_MODULES)
    parser.add_argument("model", choices=["voice", "faces"], help="add --help for its options")
    chosen = parser.parse_args(argv[:2])
    # Imported by name, so that training needs none of what evaluation imports.
    module = importlib.import_module(f"floorcast_lab.{chosen.model}.{_MODULES[chosen.command]}")
    module.main(argv[2:])


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except FloorcastError as error:
        sys.exit(f"floorcast: {error}")
