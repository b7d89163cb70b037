"""A transcript, whichever format it came in."""

from msgspec import Struct, field

from secjudge.core.messages import Conversation


class Transcript(Struct, kw_only=True):
    id: str | None = None
    conversation: Conversation = field(default_factory=Conversation)
    repository: str | None = None
    ref: str | None = None
    """The checkout that the log itself records."""
    started: object = None
    is_whole: bool = True
    """False when the log shows that some of its calls are elsewhere."""
