"""What holds for every command."""

import re
import shlex
import subprocess
import sys

import click
import pytest

from builders import column, model, source, write
from dbt_weir import __version__
from dbt_weir.cli.main import cli
from workspace import ROOT


def walk(command=cli, words=()):
    yield words, command
    context = click.Context(command)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from walk(command.get_command(context, name), (*words, name))


COMMANDS = dict(walk())


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_help_has_examples_that_use_real_flags(weir, words):
    code, out, err = weir(*words, "--help")
    assert (code, err) == (0, "")
    assert weir(*words, "-h")[1] == out
    assert weir("--version", *words) == (0, f"weir {__version__}\n", "")
    examples = re.findall(r"(?:^ +|&& )weir ([^|&>\n]+)", out.partition("Examples:")[2], re.MULTILINE)
    assert any(tuple(example.split()[: len(words)]) == words for example in examples)
    for typed in map(shlex.split, examples):
        command = COMMANDS.get(tuple(typed[:2])) or COMMANDS[tuple(typed[:1])]
        flags = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
        assert {word.partition("=")[0] for word in typed if word.startswith("--")} <= flags


def test_the_commands_are_listed_by_purpose(weir):
    out = weir("--help")[1]
    listed = re.findall(r"^  ([a-z]+)  ", out.partition("Start here:")[2], re.MULTILINE)
    assert listed[0] == "audit"
    assert sorted(listed) == sorted(words[0] for words in COMMANDS if len(words) == 1)


def test_help_loads_neither_dbt_nor_sqlglot():
    script = "import sys; from dbt_weir.cli.main import run; run(['--help']); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    modules = set(done.stdout.splitlines()[-1].split())
    assert "dbt_weir.features.replay.command" in modules
    assert not {"dbt", "dbt_common", "sqlglot"} & modules


def test_no_color_holds_for_every_command(weir, tmp_path, monkeypatch):
    people = source("people", {"email": column("text", pii="email")})
    write(tmp_path, people, model("leaky", "select email from $people", access="public"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    runs = ["audit", "cost", "lineage", "pii", "diff --base target", "impact leaky.email", "explain pii/untagged"]
    for setting, is_coloured in (("", True), ("1", False)):
        monkeypatch.setenv("NO_COLOR", setting)
        assert any("\x1b" in "".join(weir(*typed.split())[1:]) for typed in runs) is is_coloured
    # The rest need a warehouse. They can get colour only from the function that those above use.
    ways = re.compile(r"\bcoloured\b|\\x1b|\\033|\bsecho\b|click\.style|^\s*(from|import) rich", re.MULTILINE)
    sources = (ROOT / "plugin" / "dbt_weir").rglob("*.py")
    assert {path.name for path in sources if ways.search(path.read_text())} == {"console.py", "terminal.py"}
