"""Text that nothing was tuned to: long, made of the commonest words, or in other scripts."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

Writer = Callable[[], str]  # gives another text each time

SENTENCE = 80  # characters

# Each script's letters, the lengths of its words, and what stands between words and after sentences.
_SCRIPTS = {
    "Chinese": (range(0x4E00, 0x5600), (1, 3), "", "。"),
    "Cyrillic": (range(0x430, 0x450), (2, 10), " ", ". "),
    "Arabic": (range(0x628, 0x63B), (2, 7), " ", ". "),
    "Thai": (range(0xE01, 0xE2F), (2, 7), "", " "),
}


def generate_writers(sentences: Sequence[str]) -> Iterator[tuple[str, Writer]]:
    rng = random.Random(0)

    def build_repeating_writer(size: int, piece: Writer) -> Writer:
        def write() -> str:
            text = ""
            while len(text) < size:
                text += piece()
            return text[:size]

        return write

    for size in (2_000, 20_000, 100_000):
        yield (
            f"English, {size:,} characters",
            build_repeating_writer(size, lambda: rng.choice(sentences) + " "),
        )
    counts = Counter(word for sentence in sentences[:5000] for word in re.findall("[a-z]+", sentence.lower()))
    common = [word for word, _ in counts.most_common(100)]
    yield "the 20 commonest words", build_repeating_writer(SENTENCE, lambda: rng.choice(common[:20]) + " ")
    yield "the next 80", build_repeating_writer(SENTENCE, lambda: rng.choice(common[20:]) + " ")
    for script in _SCRIPTS:
        sentence = _generate_sentences(script, rng)
        yield f"{script}, a sentence", build_repeating_writer(SENTENCE, sentence)
        yield f"{script}, 5,000 characters", build_repeating_writer(5_000, sentence)


def _generate_sentences(script: str, rng: random.Random) -> Writer:
    """Sentences of made-up words, whose frequencies follow Zipf's law as a language's do."""
    letters, lengths, space, stop = _SCRIPTS[script]
    words = ["".join(map(chr, rng.choices(letters, k=rng.randint(*lengths)))) for _ in range(5000)]
    shares = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    return lambda: space.join(rng.choices(words, cum_weights=shares, k=12)) + stop
