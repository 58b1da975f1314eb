"""The manual's links lead somewhere, and its indexes leave nothing out."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise
from urllib.parse import urlsplit

import click
import pytest
from markdown_it import MarkdownIt

from dbt_weir.cli.main import cli
from dbt_weir.project.shipped import shipped_files
from workspace import ROOT

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them: a repeated heading gets a number."""
    titles = (text.children for opening, text in pairwise(tokens(page)) if opening.type == "heading_open")
    words = ("".join(part.content for part in title).lower() for title in titles)
    counts = Counter(re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in words)
    return {f"{slug}-{repeat}" if repeat else slug for slug, count in counts.items() for repeat in range(count)}


def links(page):
    """Each file and anchor in this repository that the page points to."""
    for part in (part for token in tokens(page) for part in token.children or ()):
        if (address := part.attrGet("href") or part.attrGet("src")) and not (url := urlsplit(address)).scheme:
            yield (page.parent / url.path).resolve() if url.path else page, url.fragment


def broken(page):
    return [
        (to.name, anchor) for to, anchor in links(page) if not to.exists() or (anchor and anchor not in anchors(to))
    ]


@pytest.mark.parametrize(
    "page", [README, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *PAGES], ids=lambda page: page.name
)
def test_every_link_and_anchor_leads_somewhere(page):
    assert broken(page) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# The `weir.yml` file\n\n| a |\n|---|\n| [x](#the-weiryml-file) [y](#gone) ![z](gone.png) |\n")
    assert broken(page) == [("page.md", "gone"), ("gone.png", "")]


def test_the_readme_links_every_page():
    assert {page.resolve() for page in PAGES} - {to for to, _ in links(README)} == set()


def test_every_command_has_a_row():
    listed = re.findall(r"^\| `weir (\w+)", (ROOT / "docs/commands.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert set(listed) == set(cli.list_commands(click.Context(cli)))


def test_every_shipped_test_is_listed():
    tests = {name for text in shipped_files().values() for name in re.findall(r"\{%-? *test (\w+)", text)}
    listed = re.findall(r"`(weir_\w+)`", (ROOT / "docs/macros.md").read_text(encoding="utf-8"))
    assert tests
    assert tests - set(listed) == set()
