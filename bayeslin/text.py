"""Users' text, made safe to show."""

import re

# Control codes, direction overrides, and what neither UTF-8 nor XML can hold.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: object) -> str:
    r"""One line in which every character that would act, and not show, is spelt out.

    >>> print(printable("dose\x1b[2J"))
    dose\x1b[2J
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def printable_lines(text: object) -> str:
    """The same for a message that has line breaks of its own."""
    return "\n".join(printable(line) for line in str(text).split("\n"))
