"""The Pygments lexer and the TextMate grammar agree with the language."""

import json
import re
from pathlib import Path

import pytest
import regex
from pygments.token import Error, Name

from pdec.lexer import PdeLexer

ROOT = Path(__file__).resolve().parents[2]
GRAMMAR = json.loads((ROOT / "editors/vscode/pde.tmLanguage.json").read_text())
KEYWORDS = re.findall(r"X\(([a-z]+), [A-Z]+\)", (ROOT / "lexer/lexer.c").read_text())
FILES = sorted([*ROOT.glob("examples/*.pde"), *ROOT.glob("stdlib/*.pde")])
LINE = 'wall: ν2*dn(u_x) = sum(i in 1..3, 1.5e-3*obs.time) on inlet # a "note"'


def get_pygments_tokens(text):
    return [(value, kind) for kind, value in PdeLexer().get_tokens(text) if value.strip()]


def get_textmate_tokens(line):
    """The grammar has only `match` rules, of which the first at the earliest position applies."""
    rules = GRAMMAR["patterns"]
    pattern = "|".join(f"(?P<rule{i}>{rule['match']})" for i, rule in enumerate(rules))
    return [(it[0], rules[int(it.lastgroup[4:])]["name"]) for it in regex.finditer(pattern, line)]


def test_every_keyword_is_highlighted():
    assert len(KEYWORDS) > 25
    for keyword in KEYWORDS:
        assert get_pygments_tokens(keyword + " {")[0][1] != Name
        assert not get_textmate_tokens(keyword + " {")[0][1].startswith("variable")


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_pygments_accepts_the_examples_and_the_library(path):
    assert [value for value, kind in get_pygments_tokens(path.read_text()) if kind == Error] == []


@pytest.mark.parametrize(
    ("text", "token", "scope"),
    [
        ("wall", "Name.Label", "entity.name.label"),
        ("ν2", "Name", "variable.other"),
        ("dn", "Name.Function", "entity.name.function"),
        ("1", "Literal.Number", "constant.numeric"),
        ("..", "Operator", "keyword.operator"),
        ("1.5e-3", "Literal.Number", "constant.numeric"),
        (".time", "Name.Attribute", "variable.other.property"),
        ("inlet", "Name", "variable.other"),
        ('# a "note"', "Comment.Single", "comment.line.number-sign"),
    ],
)
def test_tokens_have_their_kinds(text, token, scope):
    assert str(dict(get_pygments_tokens(LINE))[text]) == f"Token.{token}"
    assert dict(get_textmate_tokens(LINE))[text] == f"{scope}.pdec"
