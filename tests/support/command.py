"""Runs the installed command."""

import json
import subprocess
import sys
from pathlib import Path


def forecache(*arguments, stdin=""):
    command = [Path(sys.executable).with_name("forecache"), *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)


def doctors_report(url, *flags):
    done = forecache("doctor", url, "--json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
