"""Split text into tokens that know their line, and step through them."""

import re
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from liftwise.errors import InputError, Source
from liftwise.limits import MAX_DECIMAL_EXPONENT, MAX_NUMBER_LENGTH

NUMBER = r"(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
STRING = r'"(?:[^"\\\0-\x1f]|\\[^\0-\x1f])*"'
_ESCAPE = re.compile(r'\\(["\\])')


class Token(NamedTuple):
    kind: str
    """`name`, `number`, `string`, `end`, or a symbol in its standard spelling."""
    text: str
    line: int
    starts_line: bool
    start: int


class Lexicon:
    """How one language spells comments, names and symbols."""

    def __init__(self, comment: str, name: str, symbols: str, synonyms: Mapping[str, str]) -> None:
        self.spellings = {symbol: symbol for symbol in symbols.split()} | dict(synonyms)
        longest_first = sorted(self.spellings, key=len, reverse=True)
        symbol = "|".join(map(re.escape, longest_first))
        # Another language's arrow is reported whole, not as a minus sign.
        not_arrow = "" if "->" in self.spellings else "(?!<?->)"
        self.pattern = (
            rf"(?P<gap>\s+|{comment})|(?P<number>(?>{NUMBER})(?![\w']|-\w))|(?P<name>{name})"
            rf"|(?P<string>{STRING})|(?P<symbol>{not_arrow}(?!/\*)(?:{symbol}))|(?P<stray>/\*|<?->|.)"
        )


def unquote(text: str) -> str:
    return _ESCAPE.sub(r"\1", text[1:-1])


def exact_number(text: str, source: Source) -> Fraction:
    exponent = text.lower().partition("e")[2]
    if len(text) > MAX_NUMBER_LENGTH or abs(int(exponent or 0)) > MAX_DECIMAL_EXPONENT:
        raise InputError(
            f"a number may have at most {MAX_NUMBER_LENGTH} characters "
            f"and an exponent within {MAX_DECIMAL_EXPONENT}",
            source,
        )
    return Fraction(text)


_STRAY_FIXES = {
    "/*": "Close the comment with */.",
    '"': "Close the quotation on the same line.",
    "&": "Write ^ for and, or say --format wfomc.",
    "->": "Write => for implies, or say --format wfomc.",
    "<->": "Write <=> for if and only if, or say --format wfomc.",
    "~": "Write ! for not.",
    "#": "Start a comment with //, or say --format wfomc.",
    "\\": "If this is one of WFOMC's files, say --format wfomc.",
    "\0": "Save the file with UTF-8 encoding.",
}


class Tokens:
    """A cursor over the tokens of one text. `first_line` is 0 for text that has no file."""

    def __init__(self, text: str, name: str, lexicon: Lexicon, first_line: int = 1) -> None:
        self.name = name
        self._text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
        self._lines = self._text.split("\n")
        self._first_line = first_line
        self._tokens: list[Token] = []
        self.position = 0
        line, starts_line = 0, True
        for match in re.finditer(lexicon.pattern, self._text):
            kind, spelling = match.lastgroup or "", match.group()
            if kind == "gap":
                line += spelling.count("\n")
                starts_line |= "\n" in spelling
                continue
            kind = lexicon.spellings[spelling] if kind == "symbol" else kind
            self._tokens.append(Token(kind, spelling, line, starts_line, match.start()))
            starts_line = False
            if kind == "stray":
                fix = _STRAY_FIXES.get(spelling, "Remove it, or put the name in double quotes.")
                raise self.error(f"unexpected {spelling!r}", fix, self._tokens[-1])
        last_line = self._tokens[-1].line if self._tokens else 0
        self._tokens.append(Token("end", "", last_line, True, len(self._text)))

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self.position + ahead, len(self._tokens) - 1)]

    def at(self, *kinds: str) -> bool:
        """Whether the next tokens are of these kinds."""
        return all(self.peek(ahead).kind == kind for ahead, kind in enumerate(kinds))

    def at_word(self, word: str, ahead: int = 0) -> bool:
        token = self.peek(ahead)
        return token.kind == "name" and token.text.lower() == word

    def take(self) -> Token:
        token = self.peek()
        self.position += token.kind != "end"
        return token

    def skip(self, kind: str) -> bool:
        """Take the next token if it is of this kind."""
        return self.peek().kind == kind and bool(self.take())

    def expect(self, kind: str, wanted: str = "", fix: str = "") -> Token:
        if not self.at(kind):
            raise self.unexpected(wanted or f"'{kind}'", fix)
        return self.take()

    def number(self, wanted: str = "a number") -> Fraction:
        """An exact decimal, with an optional sign."""
        negative = not self.skip("+") and self.skip("-")
        token = self.expect("number", wanted)
        value = exact_number(token.text, self.source(token))
        return -value if negative else value

    def integer(self, wanted: str) -> int:
        token, value = self.peek(), self.number(wanted)
        if value.denominator != 1:
            raise self.error(f"{wanted} must be an integer", "", token)
        return int(value)

    def source(self, token: Token) -> Source:
        line = self._first_line and self._first_line + token.line
        return Source(self.name, line, self._lines[token.line][:1000].strip())

    def source_since(self, position: int) -> Source:
        """The text from the token at `position` to the last one taken."""
        first, last = self._tokens[position], self._tokens[self.position - 1]
        text = self._text[first.start : last.start + len(last.text)]
        return self.source(first)._replace(text=re.sub(r"\s*\n\s*", " ", text))

    def error(self, cause: str, fix: str = "", token: Token | None = None) -> InputError:
        return InputError(cause, self.source(token or self.peek()), fix)

    def unexpected(self, wanted: str, fix: str = "") -> InputError:
        token = self.peek()
        if token.starts_line and self.position:
            # The fault is an unfinished line, not the one that follows it.
            return self.error(f"expected {wanted} at the end of the line", fix, self.peek(-1))
        found = "nothing" if token.kind == "end" else f"'{token.text[:50]}'"
        return self.error(f"expected {wanted} but found {found}", fix)
