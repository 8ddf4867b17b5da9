"""Masks credentials in text, with Kingfisher's rule set. Scanning is offline: no secret is validated."""

import re
from collections.abc import Iterator
from functools import cache

from kingfisher_sdk import Rules, Scanner

MASK = "[REDACTED]"

# The rules are written for source code, where a quote or a space ends a token. In prose punctuation does.
_PROSE_PUNCTUATION = re.compile(rb"[,()\[\]<>*?!]|[.:](?![\w/])|[\x80-\xff]")
_RANDOM_TOKEN = rb"(?=[\w+/=.~-]{0,200}?\d)(?=[\w+/=.~-]{0,200}?[A-Za-z])[\w+/=~-]{16,}+(?:\.[\w+/=~-]++)*+"
_QUOTES = rb"[\"'`*]{0,3}+"  # or Markdown emphasis
# Credentials that only their context identifies. The rule set has no rule for those of an unknown provider.
_CONTEXT_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        # A password in a URL may hold an unescaped "@" or "/". Digits before a "/" are a port.
        rb"://[^\s:/@]{0,200}+:([^\s/]{1,500})@",
        rb"://[^\s:/@\[]{0,200}+:(?!\d++[/?#,)]|[$<{])([^\s\"'`]{1,500})@",
        rb"://(%s)(?::[^\s/@]{0,200}+)?@" % _RANDOM_TOKEN,
        # A password in a query string, connection string or environment variable; $NAME is a placeholder.
        rb"(?i)[?&;](?:\w{0,20}pass(?:w(?:or)?d)?|pwd)=(?![$<{])([^\s&;\"'`]++)",
        rb"(?:PASSW(?:OR)?D|_PASS|_PWD)=(?![$<{])([^\s\"'`]++)",
        rb"(?:PASSW(?:OR)?D|_PASS|_PWD|SECRET(?:_KEY)?) ?[:=] ?[\"'](?![$<{])([^\s\"']{1,500}+)[\"']",
        rb"(?i)\b(?:bearer|authorization: {0,3}(?:basic|token)) {1,3}(%s)" % _RANDOM_TOKEN,
        rb"(?i)(?:(?:api|access|account|secret|private)[ _-]?key|_key|token|secret|passw(?:or)?d)"
        rb"%s(?: {0,3}[:=]%s {0,3}| is:? )%s(%s)" % (_QUOTES, _QUOTES, _QUOTES, _RANDOM_TOKEN),
        # Prefixes that the rule set lacks or matches only in some contexts. "pgm_" is pgmind's own.
        rb"(?<![\w-])((?:sk-|hf_|pgm_)%s)" % _RANDOM_TOKEN,
        # The rule set reports an AWS access key only beside its secret half, and that only after a label.
        rb"\b(A[KS]IA[A-Z0-9]{16})\b",
        rb"(?s)\bA[KS]IA[A-Z0-9]{16}\b.{1,100}?(?<![\w+/])([A-Za-z0-9+/]{40})(?![\w+/])",
        # A pasted key may lack its end line.
        rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----((?:(?:\s|\\n)*+[A-Za-z0-9+/=]{16,}+)++)",
    )
]


@cache
def _load_scanner() -> Scanner:
    return Scanner(Rules(confidence="low"))


def mask_secrets(text: str) -> str:
    """Returns `text` with each API key, token, private key and URL password replaced by MASK."""
    data = text.encode(errors="surrogatepass")
    parts: list[bytes] = []
    offset = 0
    for start, end in sorted(_find_secrets(data)):
        if start >= offset:
            parts += data[offset:start], MASK.encode()
        offset = max(offset, end)
    return b"".join((*parts, data[offset:])).decode(errors="surrogatepass")


def _find_secrets(data: bytes) -> Iterator[tuple[int, int]]:
    """Yields byte ranges, which may overlap."""
    # Replacing byte for byte keeps the offsets, and ASCII keeps the scanner from guessing an encoding.
    for variant in {
        re.sub(rb"[\0\x80-\xff]", b" ", data),
        _PROSE_PUNCTUATION.sub(b" ", data).replace(b"\0", b" "),
    }:
        for finding in _load_scanner().scan(variant):
            # An invisible finding is a part of a credential, such as a host name or its secret half.
            if finding.visible or "secret" in finding.rule_id:
                location = finding.to_dict()["location"]
                yield _align_to_characters(data, location["start_offset"], location["end_offset"])
    for pattern in _CONTEXT_PATTERNS:
        yield from (match.span(1) for match in pattern.finditer(data))


def _align_to_characters(data: bytes, start: int, end: int) -> tuple[int, int]:
    """Widens a range that begins or ends inside a UTF-8 sequence."""
    while start and data[start] & 0xC0 == 0x80:
        start -= 1
    while end < len(data) and data[end] & 0xC0 == 0x80:
        end += 1
    return start, end
