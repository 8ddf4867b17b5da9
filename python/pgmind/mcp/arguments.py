"""The tools' arguments, named as in SQL. Their types are checked here, and their values by SQL."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from pgmind import results
from pgmind.client.arguments import NO_EXPIRY
from pgmind.mcp import coercion
from pgmind.mcp.guidance import reject_list
from pgmind.prompt import MIN_TOKENS

MAX_ITEM_COUNT = 1000

_ZERO_IS_BLANK = ("top_k", "max_tokens", "id")
_CLEARED_VALUES = {"tags": [], "metadata": {}, "expires_at": NO_EXPIRY}

_AS_LIST = BeforeValidator(coercion.coerce_list)
_AS_CHOICE = BeforeValidator(coercion.coerce_choice)
Id = Annotated[int, BeforeValidator(coercion.coerce_id)]
Ids = Annotated[list[Id], _AS_LIST, AfterValidator(lambda ids: [id for id in ids if id])]
Strings = Annotated[list[str], _AS_LIST]
Metadata = Annotated[dict[str, Any], BeforeValidator(coercion.decode_json)]
Category = Annotated[results.Category, _AS_CHOICE]
Visibility = Annotated[results.Visibility, _AS_CHOICE]


class Arguments(BaseModel):
    # The validation context is a set, which receives the names of the ignored unknown arguments.
    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True)
    is_destructive: ClassVar[bool] = False

    @model_validator(mode="before")
    @classmethod
    def _drop_unused_arguments(cls, values: object, info: ValidationInfo) -> object:
        if not isinstance(values, dict):
            return values
        used_values = {}
        for name, value in values.items():
            field = cls.model_fields.get(name)
            is_zero = name in _ZERO_IS_BLANK and value in (0, "0")
            is_blank = coercion.is_blank(value) or is_zero or value == "null"
            if field and (field.is_required() or not is_blank):
                used_values[name] = value
            elif not is_blank and not coercion.is_client_argument(name):
                cls._check_unknown_argument(name)
                if info.context is not None:
                    info.context.add(name)
        return used_values

    @classmethod
    def _check_unknown_argument(cls, name: str) -> None:
        """Raises ValueError unless it is safe to ignore: a misspelt filter must not mean no filter."""
        if cls.is_destructive or coercion.resembles_argument(name, _ALL_NAMES):
            # Another tool's argument is not a misspelling: metadata is no substitute for metadata_path.
            similar_name = name not in _ALL_NAMES and coercion.find_similar_name(name, cls.model_fields)
            hint = f"Use {similar_name}" if similar_name else f"Use one of {', '.join(cls.model_fields)}"
            raise ValueError(f"{name:.60}: no such argument. {hint}.")

    def to_keywords(self) -> dict[str, Any]:
        """Returns the keyword arguments for the client's method."""
        return self.model_dump(exclude_none=True, exclude={"max_tokens", "clear"})


class Item(Arguments):
    content: str = Field(description="One fact, as a sentence that makes sense alone.")
    source: str = Field(description="How you learned it, such as 'user, in chat' or 'README.md'.")
    tags: Strings | None = Field(None, description="A few short topics, such as the project.")
    category: Category | None = Field(None, description="Default: fact. It sets how fast the memory decays.")
    importance: float | None = Field(None, description="0 to 1. Important memories decay more slowly.")
    supersedes: Ids | None = Field(None, description="Ids of the memories that this makes out of date.")
    external_id: str | None = Field(None, description="A key of your own. Storing it again updates it.")
    discovered_on: str | None = Field(None, description="The day it was learned, if not today: YYYY-MM-DD.")
    created_at: str | None = Field(None, description="ISO 8601. Only for a backfill.")
    expires_at: str | None = Field(None, description="ISO 8601. When it stops being true.")
    visibility: Visibility | None = Field(None, description="Default: shared with the space's other agents.")
    thread: str | None = Field(None, description="For a message, its conversation.")
    speaker: str | None = Field(None, description="For a message, who said it.")
    metadata: Metadata | None = None

    @model_validator(mode="after")
    def _require_one_fact(self) -> Self:
        reject_list(self.content, self.category)
        return self


class InSpace(Arguments):
    space: str | None = Field(None, description="Leave out, unless told to use another space.")


class Store(InSpace, Item):
    pass


class StoreMany(InSpace):
    items: Annotated[
        list[Item], Field(min_length=1, max_length=MAX_ITEM_COUNT), BeforeValidator(coercion.decode_json)
    ]


class Update(InSpace):
    id: Id
    content: str | None = Field(None, description="The new text: one fact, as a sentence.")
    source: str | None = Field(None, description="How you learned the new text.")
    tags: Strings | None = Field(None, description="Replaces all the tags.")
    metadata: Metadata | None = Field(None, description="Replaces all the metadata.")
    category: Category | None = None
    importance: float | None = Field(None, description="0 to 1.")
    expires_at: str | None = Field(None, description="ISO 8601. When it stops being true.")
    visibility: Visibility | None = None
    clear: Annotated[list[Literal["tags", "metadata", "expires_at"]], _AS_LIST] | None = Field(
        None, description="Fields to empty. An empty argument leaves its field unchanged."
    )

    @model_validator(mode="after")
    def _require_one_fact(self) -> Self:
        reject_list(self.content or "", self.category)
        return self

    def to_keywords(self) -> dict[str, Any]:
        return {name: _CLEARED_VALUES[name] for name in self.clear or ()} | super().to_keywords()


class Read(InSpace):
    max_tokens: int | None = Field(None, ge=MIN_TOKENS, description="The maximum size of the result.")


class Filtered(Read):
    tags: Strings | None = Field(None, description="Only memories with all of these tags.")
    any_tags: Strings | None = Field(None, description="Only memories with one of these tags.")
    exclude_tags: Strings | None = Field(None, description="Only memories with none of these tags.")
    category: Category | None = Field(None, description="Only this category. Leave out for all.")
    metadata: Metadata | None = Field(None, description="Only memories whose metadata contains this.")
    thread: str | None = Field(None, description="Only this conversation.")
    speaker: str | None = Field(None, description="Only what this speaker said.")
    source: str | None = Field(None, description="Only memories with exactly this source.")
    since: str | None = Field(None, description="ISO 8601. Only what was saved from then on.")
    until: str | None = Field(None, description="ISO 8601. Only what was saved up to then, or that day.")


class Search(Filtered):
    spaces: Strings | None = Field(None, description="Leave out, unless told to read several spaces.")
    time_zone: str | None = Field(None, description="The user's, such as Europe/Paris.")


class Recall(Search):
    query: str = Field(description="A plain question, or keywords.")
    top_k: int | None = Field(None, description="Leave out to get only what is relevant.")
    metadata_path: str | None = Field(None, description="A jsonpath predicate, such as $.priority >= 3.")
    discovered_since: str | None = Field(None, description="YYYY-MM-DD. Only what was learned from then on.")
    discovered_until: str | None = Field(None, description="YYYY-MM-DD. Only what was learned up to then.")
    as_of: str | None = Field(None, description="ISO 8601. Recall what was current at that time.")
    asked_at: str | None = Field(None, description="ISO 8601. The time that 'yesterday' is relative to.")
    graph: bool | None = Field(None, description="Default true: also follow links from the best hits.")
    reinforce: bool | None = Field(None, description="Default true: count this as a use of the best hits.")


class BuildContext(Search):
    query: str | None = Field(None, description="The task, in the user's words. Leave out for a briefing.")


class Recent(Filtered):
    top_k: int | None = Field(None, description="Default 20.")
    dormant: bool | None = Field(None, description="Default true. False omits dormant memories.")


class Get(Read):
    id: Id | None = None
    external_id: str | None = Field(None, description="Instead of id: the key that it was stored with.")


class History(Read):
    id: Id


class Delete(InSpace):
    is_destructive = True

    id: Id


class Supersede(InSpace):
    id: Id = Field(description="The memory that is out of date.")
    replaced_by: Id = Field(description="The stored memory that replaces it.")


class Pin(InSpace):
    id: Id
    pinned: bool | None = Field(None, description="Default true. False unpins it.")


# An argument of another tool is an error too.
_ALL_NAMES = {
    name
    for model in (Store, StoreMany, Update, Recall, Recent, Supersede, Pin)
    for name in model.model_fields
} | {"deduplicate", "embedding", "inferred_tags", "rerank"}
