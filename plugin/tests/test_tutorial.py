"""Runs the commands of docs/tutorial.md, and holds them to the exit codes and the output that it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from workspace import ROOT

pytestmark = pytest.mark.slow

# `set -e` ends the script at a command that fails. One that the page says must fail ends it by passing.
_EXITS = re.compile(r"^(.+?) +# exits (\d+)$", re.MULTILINE)
_ONLY_THAT_EXIT = r"status=0; \1 || status=$?; test $status = \2"


def run(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", _EXITS.sub(_ONLY_THAT_EXIT, script)],
        cwd=folder,
        env={**os.environ, "PATH": path, "DO_NOT_TRACK": "1", "DBT_USE_COLORS": "false"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, f"{script}\n{done.stdout}"
    return done.stdout


def assert_shows(output, shown):
    """The parts between the dots must all be there, in order."""
    rest = output
    for part in filter(None, map(str.strip, shown.split("..."))):
        _, found, rest = rest.partition(part)
        assert found, f"{part}\nis not where the page has it in:\n{output}"


def test_the_tutorial_does_what_it_shows(tmp_path):
    blocks = [token for token in MarkdownIt().parse((ROOT / "docs/tutorial.md").read_text()) if token.type == "fence"]
    assert {block.info for block in blocks} == {"sh", "text"}
    output = ""
    for block in blocks:
        if block.info == "sh":
            output = run(block.content, tmp_path)
        else:
            assert_shows(output, block.content)
