"""Google's token endpoint, for one service account. Its only address is `ANY`."""

import json
import secrets
import time
from dataclasses import replace
from functools import cache
from typing import Any

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tidings.simulator.base import ANY, Answer
from tidings.simulator.credentials import Credentials
from tidings.simulator.http1 import HttpSimulator, Request

_AUDIENCE = "https://oauth2.googleapis.com/token"
_SCOPE = "https://www.googleapis.com/auth/firebase.messaging"
_GRANT_TYPE = "urn:ietf:params:oauth:grant-type:jwt-bearer"


@cache
def _key() -> rsa.RSAPrivateKey:
    """One for the process, since making one takes a tenth of a second."""
    return rsa.generate_private_key(65537, 2048)


class OAuthSimulator(HttpSimulator[Request]):
    """A refusal's text is its `error`. An answer with the status 200 has its text as the whole body."""

    THROTTLE = Answer(429, "rate_limit_exceeded")
    FAIL = Answer(500, "internal_failure")
    GONE = Answer(400, "invalid_grant")

    def __init__(self, credentials: Credentials, project: str) -> None:
        super().__init__(credentials)
        self.expires_in = 3599
        self.tokens: dict[str, float] = {}  # To when each expires. Clear it to revoke them.
        self._project = project
        self._email = f"tidings@{project}.iam.gserviceaccount.com"

    @property
    def section(self) -> dict[str, Any]:
        account = {
            "type": "service_account",
            "project_id": self._project,
            "private_key_id": "simulated",
            "private_key": _key().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode(),
            "client_email": self._email,
            "token_uri": self.url("/token"),
        }
        return {"service_account": json.dumps(account)}

    def read(self, request: Request) -> Request:
        return request

    def address(self, arrival: Request) -> str:
        return ANY

    def refusal(self, arrival: Request) -> Answer | None:
        sent = arrival.method, arrival.path, arrival.headers.get("content-type")
        if sent != ("POST", "/token", "application/x-www-form-urlencoded"):
            return Answer(400, "invalid_request")
        if arrival.form.get("grant_type") != _GRANT_TYPE:
            return Answer(400, "unsupported_grant_type")
        try:
            claims = jwt.decode(
                arrival.form.get("assertion", ""),
                jwt.Key.load(_key().public_key(), "RS256"),
                algorithms=["RS256"],
                audience=_AUDIENCE,
                issuer=self._email,
                options={"require": ["iat", "exp", "scope"]},
            )
        except jwt.InvalidTokenError:
            return self.GONE
        if claims["exp"] - claims["iat"] > 3600:
            return self.GONE
        return None if _SCOPE in claims["scope"].split() else Answer(400, "invalid_scope")

    def render(self, arrival: Request, answer: Answer) -> Answer:
        if answer.status == 200:
            return answer
        if answer.status is not None:
            return replace(answer, text=json.dumps({"error": answer.text}))
        token = f"ya29.{secrets.token_urlsafe(96)}"
        self.tokens[token] = time.time() + self.expires_in
        grant = {"access_token": token, "expires_in": self.expires_in, "token_type": "Bearer"}
        return replace(answer, text=json.dumps(grant))
