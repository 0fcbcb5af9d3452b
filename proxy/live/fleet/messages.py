"""All that nodes tell each other. It travels as JSON, and whoever reads it validates it."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, NonNegativeInt, ValidationError

from ...core.cache.purge import Purge, Scope
from ...core.checks.site_checks import Unchanged
from ...core.evidence.evidence import Finding
from ...core.hints.memory import HintEvent

LOG_NAME = r"access-[0-9]{8}-[0-9]{6}-[0-9a-f]{6}\.log"

Token = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
FileName = Annotated[str, Field(pattern=rf"^({LOG_NAME}|history-[0-9a-f]{{16}}\.db)$")]


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    @classmethod
    def read(cls, data: bytes | None) -> Self | None:
        """None for anything but a sound message of this kind."""
        try:
            return cls.model_validate_json(data or b"")
        except ValidationError:
            return None

    def written(self) -> bytes:
        return self.model_dump_json().encode()


class Notice(Message):
    """A purge on its way to every node."""

    id: Token
    scope: Scope
    value: str = ""
    host: str | None = None
    soft: bool = False
    wants_receipts: bool = False
    sender: Token | None = None  # the node to acknowledge it to

    @classmethod
    def of(cls, purge: Purge, id: str, wants_receipts: bool = False) -> Self:
        return cls(
            id=id,
            scope=purge.scope,
            value=purge.value,
            host=purge.host,
            soft=purge.soft,
            wants_receipts=wants_receipts,
        )

    def purge(self) -> Purge:
        return Purge(self.scope, self.value, self.host, self.soft)


class Acknowledgement(Message):
    """A node is in step with the fleet and has applied these notices, or else it leaves."""

    node: Token
    notices: list[Token] = []
    leaves: bool = False


class RecordHead(Message):
    """A record less its content. Each node judges its freshness anew."""

    body: Token  # the body begins with this, so that two responses are never mixed
    length: NonNegativeInt
    epoch: str
    position: NonNegativeInt  # of the last purge that its node had applied when it stored this
    key: tuple[str, str]
    status: Annotated[int, Field(ge=200, le=599)]
    phrase: bytes
    fields: list[tuple[bytes, bytes]]
    born: FiniteFloat  # on the fleet's clock
    origin_time: Annotated[FiniteFloat, Field(ge=0)]
    partition: bytes
    variants: tuple[bytes, ...] = (b"",)
    vary: tuple[bytes, ...]
    selector: tuple[bytes | None, ...]
    accept: bytes | None
    address: str | None
    kind: bytes | None = None


class Landing(Message):
    """A fetch that other nodes waited for is over."""

    lease: str
    storable: bool = True  # or else nobody need wait for the next one
    unshareable: str | None = None  # the name of the Reason, if the URL is to be remembered for it


class Presence(Message):
    """A node's heartbeat."""

    name: Annotated[str, Field(max_length=300)]
    started: FiniteFloat  # both on the fleet's clock
    time: FiniteFloat
    rules: str  # nodes share pages only if this is equal
    trains: bool
    pages: NonNegativeInt
    cache: dict[str, int | FiniteFloat]
    prefetch: dict[str, int | FiniteFloat]


class Visits(Message):
    """The latest page views on one node: each visitor's id, recent pages, and when, on the fleet's clock."""

    node: Token
    visits: Annotated[list[tuple[Token, tuple[str, ...], FiniteFloat]], Field(max_length=1000)]


class HintEvents(Message):
    """The latest prefetches on one node, and the clicks on prefetched pages."""

    node: Token
    events: Annotated[list[tuple[HintEvent, Token]], Field(max_length=1000)]


class Findings(Message):
    """What one node's checks have shown."""

    node: Token
    rules: str
    findings: Annotated[list[Finding], Field(max_length=1000)]
    unchanged: Annotated[list[Unchanged], Field(max_length=1000)]  # on Valkey's clock


class Reach(Message):
    """How much a state folder's history holds."""

    since: FiniteFloat | None = None
    views: NonNegativeInt = 0


class Holdings(Message):
    """What a state folder has for the others, and what it asks of them."""

    files: dict[FileName, tuple[NonNegativeInt, Annotated[float, Field(ge=0, le=2**33)]]]  # size and mtime
    wants: dict[FileName, NonNegativeInt]  # the offset from which it lacks each file
    history: Reach
