"""Turns the files in data/ into labelled pairs of memories.

A paragraph is a group of related facts, and each line starts with its role:

    B  begins a fact, which is independent of every other fact in its group
    U  makes the fact's B line outdated
    S  makes the fact's B line and its previous S lines outdated
    K  leaves the fact's latest B or S line true
    E  is an event: it leaves that line true, and no later S line makes it outdated

A line may end with ` ## ` and its tags. The placeholders of a template are filled from values.toml.
"""

import functools
import random
import re
import tomllib
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

DATA_DIRECTORY = Path(__file__).with_name("data")
VALUES = tomllib.loads((DATA_DIRECTORY / "values.toml").read_text("utf-8"))
HELD_OUT_MODULUS = 8  # one group in this many is held out
TEMPLATE_REPEAT_COUNTS = {
    "templates": 4,
    "preferences": 100,
    "attributes": 12,
}  # in an epoch, by the file's stem
LONG_CONTENT_SHARE = 0.05
TRAINING_NEIGHBOUR_COUNT = 3
REVERSED_UPDATE_SHARE = 0.3
TAGGED_SHARE = 0.55
PERIOD_TAG_SHARE = 0.08  # of the tagged pairs


@dataclass(frozen=True)
class Memory:
    content: str
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Example:
    earlier: Memory
    later: Memory
    is_update: bool

    def to_pair(self) -> tuple[str, tuple[str, ...], str, tuple[str, ...]]:
        return self.earlier.content, self.earlier.tags, self.later.content, self.later.tags


@dataclass
class Fact:
    versions: list[Memory]  # the B line and the S lines
    memories: list[Memory] = field(default_factory=list)  # all lines
    events: list[Memory] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)


def read_groups(held_out: bool) -> dict[str, list[str]]:
    """The training or held-out groups of each file without placeholders, by the file's stem."""
    return {
        path.stem: [
            group
            for group in _read_paragraphs(path)
            if (zlib.crc32(group.encode()) % HELD_OUT_MODULUS == 0) == held_out
        ]
        for path in sorted(DATA_DIRECTORY.glob("*.txt"))
        if path.stem not in TEMPLATE_REPEAT_COUNTS
    }


def parse_group(group: str) -> list[Fact]:
    facts: list[Fact] = []
    for line in group.splitlines():
        role, (content, _, tags) = line[:2], line[2:].partition(" ## ")
        memory = Memory(content, tuple(tags.split()))
        if role == "B ":
            facts.append(Fact([memory]))
        elif role == "U ":
            facts[-1].examples.append(Example(facts[-1].versions[0], memory, True))
        elif role == "S ":
            facts[-1].examples += [Example(version, memory, True) for version in facts[-1].versions]
            facts[-1].examples += [Example(event, memory, False) for event in facts[-1].events]
            facts[-1].versions.append(memory)
        elif role in ("K ", "E "):
            facts[-1].examples.append(Example(facts[-1].versions[-1], memory, False))
            if role == "E ":
                facts[-1].events.append(memory)
        else:
            raise ValueError(f"a line must start with B, U, S, K or E: {line!r}")
        facts[-1].memories.append(memory)
    return facts


def generate_examples(group: str, rng: random.Random, neighbour_count: int = 3) -> Iterator[Example]:
    """The group's labelled pairs, and each line with the most similar lines of other facts."""
    facts = parse_group(group)
    for fact in facts:
        yield from fact.examples
        others = [memory for other in facts if other is not fact for memory in other.memories]
        for memory in fact.memories:
            similarities = [_compute_overlap(memory, other) + 0.15 * rng.random() for other in others]
            for index in sorted(range(len(others)), key=lambda i: -similarities[i])[:neighbour_count]:
                yield Example(others[index], memory, False)


def build_epoch(rng: random.Random, excluded_files: Collection[str] = ()) -> list[Example]:
    """One pass over the training groups and templates, shuffled, with new random augmentations."""
    groups = [
        group
        for stem, file in read_groups(held_out=False).items()
        if stem not in excluded_files
        for group in file
    ]
    unrelated = [fact.versions[0] for group in groups for fact in parse_group(group)]
    templates = [
        template
        for stem, repeat_count in TEMPLATE_REPEAT_COUNTS.items()
        if stem not in excluded_files
        for template in _read_paragraphs(DATA_DIRECTORY / f"{stem}.txt") * repeat_count
    ]
    examples = []
    for group in groups + [fill_template(template, rng) for template in templates]:
        for example in generate_examples(group, rng, TRAINING_NEIGHBOUR_COUNT):
            examples += [example, *_derive_examples(example, unrelated, rng)]
    rng.shuffle(examples)
    return [_add_tags(_add_context(example, unrelated, rng), rng) for example in examples]


def fill_template(template: str, rng: random.Random) -> str:
    """Replace each placeholder: `{city}` and `{city2}` are two different values of the pool `city`.

    `{kind}` and `{kind2}` are two categories, with the values `{item}` and `{other}` respectively.
    """
    kinds = rng.sample(sorted(VALUES["categories"]), 2)
    pools = {name: values.split("|") for name, values in VALUES["pools"].items()}
    pools["item"], pools["other"] = (VALUES["categories"][kind].split("|") for kind in kinds)
    pools["n"] = [str(number) for number in range(2, rng.choice([12, 60, 100, 1000]))]
    pools["id"] = [str(number) for number in range(1, rng.choice([10, 40, 200, 9999]))]
    samples = {name: rng.sample(pool, min(4, len(pool))) for name, pool in pools.items()} | {"kind": kinds}
    return re.sub(r"\{([a-z_]+)(\d?)\}", lambda match: samples[match[1]][int(match[2] or 1) - 1], template)


def _derive_examples(example: Example, unrelated: list[Memory], rng: random.Random) -> Iterator[Example]:
    earlier, later = example.earlier, example.later
    if example.is_update:
        if rng.random() < REVERSED_UPDATE_SHARE:  # the previous value returns
            yield Example(later, earlier, True)
        if rng.random() < 0.05 and not earlier.tags and not later.tags:  # two scopes, so two facts
            first, second = rng.sample(rng.choice(VALUES["scopes"]).split("|"), 2)
            yield Example(replace(earlier, tags=(first,)), replace(later, tags=(second,)), False)
        if rng.random() < 0.04:
            yield Example(later, later, False)
    if rng.random() < 0.04:
        yield Example(rng.choice(unrelated), later, False)


def _add_context(example: Example, unrelated: list[Memory], rng: random.Random) -> Example:
    """Apply changes that keep the label: surrounding sentences, a speaker's name, informal spelling."""
    is_long, has_speaker = rng.random() < LONG_CONTENT_SHARE, rng.random() < 0.06
    speaker = rng.choice(VALUES["pools"]["name"].split("|"))
    contents = []
    for content in (example.earlier.content, example.later.content):
        if is_long and rng.random() < 0.75:
            sentences = rng.sample(VALUES["fillers"], rng.randint(1, 3))
            sentences += [memory.content for memory in rng.sample(unrelated, rng.choice([0, 0, 1, 2]))]
            sentences.insert(rng.randint(0, len(sentences)), content)
            content = " ".join(sentence + "." * sentence[-1].isalnum() for sentence in sentences)
        if rng.random() < 0.15:
            content = content.removesuffix(".")
        if rng.random() < 0.04:
            content = content.lower()
        contents.append(f"{speaker}: {content}" if has_speaker else content)
    earlier, later = Memory(contents[0], example.earlier.tags), Memory(contents[1], example.later.tags)
    return Example(earlier, later, example.is_update)


def _add_tags(example: Example, rng: random.Random) -> Example:
    """Add tags as inconsistent as an agent's: words of either memory, and generic labels."""
    if rng.random() > TAGGED_SHARE:
        return example
    memories = [example.earlier, example.later]
    words = [re.findall(r"[a-z]{4,}", memory.content.lower()) or ["note"] for memory in memories]
    if rng.random() < PERIOD_TAG_SHARE:
        periods = rng.sample(rng.choice(VALUES["period_tags"]).split("|"), 2)
        memories = [replace(m, tags=(*m.tags, tag)) for m, tag in zip(memories, periods, strict=True)]
    for index, memory in enumerate(memories):
        pools = [words[index], words[index], words[1 - index], *[VALUES["topic_tags"].split()] * 2]
        tags = [
            max(rng.choices(rng.choice(pools), k=2), key=len) for _ in range(rng.choice([0, 1, 1, 2, 2, 3]))
        ]
        if index == 0 and rng.random() < 0.06:  # a scope on one side alone separates nothing
            tags.append(rng.choice(rng.choice(VALUES["scopes"]).split("|")))
        memories[index] = replace(memory, tags=(*memory.tags, *tags[: max(3 - len(memory.tags), 0)]))
    return Example(memories[0], memories[1], example.is_update)


def _compute_overlap(first: Memory, second: Memory) -> float:
    first_words, second_words = _extract_words(first.content), _extract_words(second.content)
    return len(first_words & second_words) / (len(first_words | second_words) or 1)


@functools.cache
def _extract_words(content: str) -> set[str]:
    return set(re.findall(r"\w{4,5}", content.lower()))


def _read_paragraphs(path: Path) -> list[str]:
    return path.read_text("utf-8").strip().split("\n\n")
