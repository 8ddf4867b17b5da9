"""The results of the client's methods. Each field is the SQL column of the same name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Literal

Category = Literal["fact", "strategy", "assumption", "failure"]
Visibility = Literal["shared", "private"]
Action = Literal["new", "reinforced", "merged", "replaced", "updated", "unchanged"]
State = Literal["live", "replaced", "expired"]
ContextSection = Literal["pinned", "standing", "recalled", "recent"]

type ProgressCallback = Callable[[str], object]  # receives a message before each slow step


@dataclass(frozen=True, slots=True)
class Stored:
    """The outcome of storing or updating one memory."""

    id: int
    action: Action
    similar_ids: list[int]


@dataclass(frozen=True, slots=True)
class StoredMessage:
    """The outcome of storing one message. A skipped message has no id."""

    id: int | None
    action: Action | Literal["skipped"]
    similar_ids: list[int]


@dataclass(frozen=True, slots=True)
class Hit:
    """A recalled memory. `why` contains each signal's contribution to `score`."""

    id: int
    content: str
    provenance: str
    score: float
    strength: float
    tags: list[str]
    category: Category
    source: str
    created_at: datetime
    discovered_on: date
    thread: str | None
    speaker: str | None
    metadata: Any
    why: dict[str, Any]
    outdated_by: int | None  # the id of the memory that updates or replaces this one
    state: State
    external_id: str | None
    space: str


@dataclass(frozen=True, slots=True)
class ContextMemory:
    """A memory in a context. `fragment` is its part of the text, with any tag or heading next to it."""

    space: str
    id: int
    section: ContextSection
    content: str
    outdated_by: int | None
    fragment: str


@dataclass(frozen=True, slots=True)
class Memory:
    """One version of a memory, with all its attributes."""

    space: str
    id: int
    content: str
    provenance: str
    source: str
    category: Category
    tags: list[str]
    tags_origin: list[str]
    importance: float
    strength: float
    recalls: float
    last_used_at: datetime | None
    pinned: bool
    dormant: bool
    state: State
    created_at: datetime
    discovered_on: date
    expires_at: datetime | None
    replaced_by: int | None
    replaced_at: datetime | None
    visibility: Visibility
    author: str | None
    thread: str | None
    speaker: str | None
    metadata: Any
    external_id: str | None


@dataclass(frozen=True, slots=True)
class Restatement:
    """One reinforcement of a memory."""

    content: str
    source: str
    created_at: datetime
    discovered_on: date
    metadata: Any


@dataclass(frozen=True, slots=True)
class Verdict:
    """The filter, threshold or rank that included a memory in a recall, or excluded it."""

    reason: str
    detail: str | None
    rank: int | None
    score: float | None
    why: dict[str, Any] | None


@dataclass(frozen=True, slots=True)
class Dormant:
    """A dormant memory that was, or would be, deleted."""

    id: int
    content: str


@dataclass(frozen=True, slots=True)
class Forgotten:
    """A memory that `forget_matching` deleted, or would delete."""

    id: int
    content: str
    state: State


@dataclass(frozen=True, slots=True)
class InferredUpdate:
    """The classifier's judgement that a later memory updates an earlier one."""

    predecessor_id: int
    predecessor_content: str
    predecessor_stated_at: datetime
    successor_id: int
    successor_content: str
    successor_stated_at: datetime
    probability: float
    is_dismissed: bool


@dataclass(frozen=True, slots=True)
class Neighbour:
    """A memory that is adjacent to another in the graph."""

    id: int
    content: str
    provenance: str
    relation: str
    weight: float


@dataclass(frozen=True, slots=True)
class Retagged:
    """The tags that were added to a memory or removed from it, with the reason for each."""

    id: int
    added: list[str]
    removed: list[str]
    reasons: Any


@dataclass(frozen=True, slots=True)
class Problem:
    """A part of a space's derived data that doesn't match its memories."""

    space: str
    part: str
    problems: int
    repaired: bool


@dataclass(frozen=True, slots=True)
class RejectedRow:
    """A row of a file that was not imported."""

    where: str
    cause: str

    def __str__(self) -> str:
        return f"{self.where}: {self.cause}"


@dataclass
class Imported:
    """The number of memories with each outcome. `known` counts those that an earlier import stored."""

    format: str
    new: int = 0
    reinforced: int = 0
    merged: int = 0
    replaced: int = 0
    known: int = 0
    rejected: int = 0
    skipped: dict[str, int] = field(default_factory=dict)  # other content, such as headings, by kind
    problems: list[RejectedRow] = field(default_factory=list)  # the first 1,000
    removed: int = 0  # no longer in their document, and so no longer live


@dataclass(frozen=True, slots=True)
class Task:
    """A maintenance task that was run."""

    space: str | None
    task: str
    detail: Any


@dataclass(frozen=True, slots=True)
class Agent:
    """A registered agent."""

    space: str
    name: str
    can_read: bool
    can_write: bool
    created_at: datetime
    revoked_at: datetime | None
    read_spaces: list[str]


@dataclass(frozen=True, slots=True)
class Identity:
    """The agent that a key belongs to."""

    agent: str
    space: str
    can_read: bool
    can_write: bool


@dataclass(frozen=True, slots=True)
class Setting:
    """A setting and its effective value."""

    name: str
    value: Any
    description: str


@dataclass(frozen=True, slots=True)
class Model:
    """The database's embedding model. `in_database` is true where the server runs it."""

    name: str
    dimensions: int
    calibrated: bool
    in_database: bool
    location: str | None
