"""Carry any column name safely through formulaic's tokenizer and Python's parser.

Neither can hold every name: `yield` is a keyword, `µg` is folded to another letter, and a quote or
bracket inside backticks derails the tokenizer. So each such name travels as its bytes in hex.
"""

import keyword
import re
import unicodedata

_PIECE = re.compile(
    r"""(?P<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`(?P<quoted>[^`]+)`|(?P<word>\w+)"""
)
_ALIAS = re.compile(r"\b_q((?:[0-9a-f]{2})+)_\b")
_OPERATOR_WORDS = {"and", "or", "not", "in", "if", "else", "True", "False", "None"}


def tidy(text: str) -> str:
    """A name or label without stray spaces, and with its accents stored in one way."""
    return unicodedata.normalize("NFC", text.strip(" \t\r\n\0\xa0\u200b\u3000\ufeff"))


def mask(formula: str) -> str:
    """The formula with every awkward name, and every bracket within a string, in plain ASCII."""

    def replace(piece: re.Match[str]) -> str:
        if piece["string"]:
            return re.sub(r"[][(){}`%]", lambda char: f"\\x{ord(char[0]):02x}", piece["string"])
        word = piece["word"]
        if word and (word in _OPERATOR_WORDS or (word[0].isdigit() and word.isascii())):
            return word
        name = word or tidy(piece["quoted"])
        plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        if not plain or _ALIAS.fullmatch(name):
            name = f"_q{name.encode(errors='replace').hex()}_"
        return name if word else f" {name} "

    return _PIECE.sub(replace, unicodedata.normalize("NFC", formula))


def _decoded(alias: re.Match[str]) -> str:
    return bytes.fromhex(alias[1]).decode(errors="replace")


def column_name(masked: str) -> str:
    """The column that a masked name stands for."""
    return _ALIAS.sub(_decoded, masked)


def unmask(masked: str) -> str:
    """Masked formula text as a user would write it."""
    return _ALIAS.sub(lambda alias: quote(_decoded(alias)), masked)


def quote(name: str) -> str:
    """A column's name as a formula spells it."""
    if name.isidentifier() and name not in _OPERATOR_WORDS:
        return name
    return f"Q({name!r})" if "`" in name else f"`{name}`"


def loose(name: str) -> str:
    """A key under which spellings that differ in spacing, backticks or kind of quote agree."""
    return re.sub(r"[\s`]", "", tidy(name)).replace('"', "'")
