"""Why a template could not be rendered."""


class RenderError(Exception):
    """`reason` is short, and holds nothing but the template's own words."""

    def __init__(self, reason: str, *, missing: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.missing = missing
