"""A Pygments lexer for .pde files. Pygments finds it by the name `pde`."""

from typing import ClassVar

from pygments.lexer import RegexLexer, words
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Text

DECLARATIONS = "param let domain time vary field unknown shape data periodic exact reference use"
BLOCKS = "network solve train"
CLAUSES = "in on at where weight boundary inside"
NAME = r"[^\W\d]\w*"


class PdeLexer(RegexLexer):
    name = "pdec"
    aliases: ClassVar = ["pde", "pdec"]
    filenames: ClassVar = ["*.pde"]
    priority = 0.5  # Processing's sketches have the same extension
    tokens: ClassVar = {
        "root": [
            (r"#.*", Comment.Single),
            (r'"[^"\n]*"?', String.Double),
            (rf"^[ \t]*(output|guess|eigenvalue|complex)(?=[ \t]+{NAME})", Keyword.Declaration),
            (r"(?<=[\w\]] )near(?= +[-(\w.])", Keyword),
            (r"(loss|sample)(?=\s*\{)", Keyword),
            (r"\n|[^\S\n]+", Text),
            (rf"{NAME}(?=[ \t]*:)", Name.Label),
            (rf"\.{NAME}", Name.Attribute),
            (words(DECLARATIONS.split(), suffix=r"\b"), Keyword.Declaration),
            (words(BLOCKS.split() + CLAUSES.split(), suffix=r"\b"), Keyword),
            (r"(and|or|not|except)\b", Operator.Word),
            (r"(pi|π|inf|normal|identity)\b", Name.Constant),
            (rf"{NAME}(?=\()", Name.Function),
            (NAME, Name),
            (r"\d+(?=\.\.)|(\d+\.?\d*|\.\d+)([eE][-+\u2212]?\d+)?", Number),
            (r"\.\.|[-+*/^&=<>\u2212]", Operator),
            (r"[()\[\]{},;:.]", Punctuation),
        ]
    }
