"""One module for each `floorcast` command."""
