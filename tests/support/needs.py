"""What a test needs from the machine. Without it the test skips, or fails when CI=true."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def absent(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def program(*names):
    """The path of the first of these programs that is installed."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    return found or absent(f"{' or '.join(names)} is not installed")


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    return path if path.exists() else absent(f"../shared/data/{name} is not here")
