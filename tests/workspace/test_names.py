"""Paths and patterns as people and models write them."""

import os
import unicodedata

import pytest

from fairlib import ToolsModule
from tests.workspace.test_files import fill, patch

DECOMPOSED = unicodedata.normalize("NFD", "Résumés/Zoë.md")
NAMES = [
    "web/a.js",
    "web/a.css",
    "web/a.png",
    "app/[slug]/page.tsx",
    "app/s/page.tsx",
    "app/[[...all]]/page.tsx",
    "app/(shop)/[id].vue",
    "app/[slug]/part1.ts",
    "{{name}}/{a,b}.txt",
    "Shot 9.15\u202fAM.txt",
    "My\u00a0Notes/l\u2019an.txt",
    DECOMPOSED,
]


@pytest.fixture
def agent(agent_with, project):
    fill(project, dict.fromkeys(NAMES, "word\n"))
    return agent_with(ToolsModule(project, auto_approve=True))


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("**/*.{js,css}", ["web/a.css", "web/a.js"]),
        ("{web/*.{png,js},app/s/*}", ["app/s/page.tsx", "web/a.js", "web/a.png"]),
        ("app/[slug]/*.tsx", ["app/[slug]/page.tsx"]),
        ("app/\\[slug\\]/*.tsx", ["app/[slug]/page.tsx"]),
        ("app\\[slug]\\page.tsx", ["app/[slug]/page.tsx"]),
        ("app/[[]slug]/page.tsx", ["app/[slug]/page.tsx"]),
        ("app/[slug]/part[0-9].ts", ["app/[slug]/part1.ts"]),
        ("app/[rst]/*", ["app/s/page.tsx"]),
        ("**/[[...all]]/*", ["app/[[...all]]/page.tsx"]),
        ("**/(shop)/[id].*", ["app/(shop)/[id].vue"]),
        ("{{name}}/{a,b}.txt", ["{{name}}/{a,b}.txt"]),
        ("* AM.txt", ["Shot 9.15\u202fAM.txt"]),
        ("Résumés/Zo?.md", [DECOMPOSED]),
    ],
)
def test_patterns(agent, pattern, found):
    assert agent.do("glob", pattern=pattern).split("\n") == found
    searched = agent.do("grep", pattern="word", glob=pattern.replace("\\[slug]\\", "/[slug]/"))
    assert searched.split("\n") == [f"{name}:1: word" for name in found]


def test_a_pattern_of_too_many_alternatives_is_refused(agent):
    assert "200 alternatives" in agent.do("glob", pattern="{a,b}" * 40)


@pytest.mark.parametrize(
    ("typed", "real"),
    [
        (NAMES[-3].replace("\u202f", " "), NAMES[-3]),
        ("My Notes/l'an.txt", NAMES[-2]),
        ("Résumés/Zoë.md", DECOMPOSED),
    ],
)
def test_a_name_stands_for_the_one_that_looks_like_it(agent, project, typed, real):
    assert agent.do("read_files", paths=[typed]).endswith("word\n")
    assert patch(agent, typed, ("word", "new")) == f"changed {real}"
    agent.do("move_path", source=typed, destination=typed)
    assert os.path.split(typed)[1] in os.listdir((project / real).parent)


def test_an_exact_name_wins_and_two_alike_are_not_guessed(agent, project):
    fill(project, {"a\u00a0b": "first", "a\u202fb": "second"})
    assert "Several names look like" in agent.do("read_files", paths=["a b"])
    assert agent.do("read_files", paths=["a\u202fb"]).endswith("second")
