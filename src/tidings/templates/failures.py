"""Why a template cannot be saved, or could not be rendered."""


class Flaw(Exception):
    """Something wrong at this character of a field's source."""

    def __init__(self, offset: int, problem: str) -> None:
        super().__init__(problem)
        self.offset = offset
        self.problem = problem

    def describe(self, path: str, source: str) -> str:
        line = source.count("\n", 0, self.offset) + 1
        column = self.offset - source.rfind("\n", 0, self.offset)
        return f"`{path}`, line {line}, column {column}: {self.problem}."


class RenderError(Exception):
    """`reason` is short, and holds nothing but the template's own words."""

    def __init__(self, reason: str, *, missing: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.missing = missing

    @classmethod
    def lacking(cls, variable: str) -> "RenderError":
        return cls(f"`{variable[:100]}` is missing", missing=variable)
