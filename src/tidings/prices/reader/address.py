"""What a page's URL says of which product, and which variant of it, is meant."""

import re
from functools import cached_property
from urllib.parse import parse_qsl, unquote

_PARTS = re.compile(r"(?:(?:[a-zA-Z]+:)?//([^/?#]*))?([^?#]*)\??([^#]*)#?(.*)", re.DOTALL)
_VARIANT_KEY = re.compile(
    r"varia|sku|size|colou?r|option|attribute|dwvar|combination|^(?:v|vid|number|style|model|choice|edition"
    r"|flavou?r|capacity|storage|taille|couleur|farbe|gr(?:oe|ö)(?:ss|ß)e|talla|taglia|maat|kleur)$"
)
_TRACKING_KEY = re.compile(r"utm_|.*clid$|ref$")


class Address:
    def __init__(self, url: str) -> None:
        parts = _PARTS.match(url[:8192])
        assert parts is not None
        self.host = (parts[1] or "").lower()
        self.path = unquote(parts[2]).rstrip("/").lower()
        self._query, self._fragment = parts[3], parts[4]

    @cached_property
    def parameters(self) -> dict[str, str]:
        """In lower case, with those in the fragment."""
        if not (self._query or self._fragment):
            return {}
        pairs = parse_qsl(f"{self._query}&{self._fragment}".lower())
        if self._fragment and "=" not in self._fragment:
            pairs.append(("#", unquote(self._fragment).lower()))
        return {key: value for key, value in pairs if not _TRACKING_KEY.match(key)}

    @cached_property
    def variant(self) -> dict[str, str]:
        return {key: value for key, value in self.parameters.items() if _VARIANT_KEY.search(key)}

    def is_page_of(self, other: "Address") -> bool:
        """The same product, perhaps another variant. Shops list one product under several folders."""
        if other.path and self.path.rpartition("/")[2] != other.path.rpartition("/")[2]:
            return False
        return all(
            self.parameters.get(key, value) == value or key in other.variant or key == "#"
            for key, value in other.parameters.items()
        )

    def mentions(self, identifier: str) -> bool:
        identifier = identifier.lower()
        if identifier in self.parameters.values():
            return len(identifier) > 2 or identifier in self.variant.values()
        before, found, after = self.path.rpartition(identifier) if len(identifier) > 3 else ("", "", "")
        return bool(found) and not before[-1:].isalnum() and not after[:1].isalnum()
