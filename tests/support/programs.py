"""What a test does when the machine lacks something."""

import os
import shutil

import pytest


def unavailable(reason):
    """Skips, except in CI, where nothing may."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or unavailable(f"needs {name} on PATH")
