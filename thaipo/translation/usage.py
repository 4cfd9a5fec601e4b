import msgspec


class Call(msgspec.Struct):
    """One model call on a chat's bill."""

    model: str
    started_at: float
    input_tokens: int
    output_tokens: int
    estimated: bool = True
    ended_at: float | None = None
    failure: str = ""
