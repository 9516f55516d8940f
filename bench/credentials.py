"""Throw-away keys: a certificate authority, the receiver's certificate, and the providers' signing keys."""

import ipaddress
import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from bench.workload import FCM_PROJECT


@dataclass(frozen=True)
class Credentials:
    authority: Path
    certificate: Path
    certificate_key: Path
    apns_key: Path


def create(folder: Path, addresses: list[str]) -> Credentials:
    files = Credentials(*(folder / name for name in ("ca.pem", "receiver.pem", "receiver.key", "apns.p8")))
    authority_key = _new_key(folder / "ca.key")
    receiver_key = _new_key(files.certificate_key)
    _new_key(files.apns_key)

    names = x509.SubjectAlternativeName(x509.IPAddress(ipaddress.ip_address(each)) for each in addresses)
    authority = _draft("authority", authority_key).add_extension(x509.BasicConstraints(True, 0), True)
    receiver = _draft("receiver", receiver_key).add_extension(names, False)
    for path, draft in ((files.authority, authority), (files.certificate, receiver)):
        path.write_bytes(draft.sign(authority_key, hashes.SHA256()).public_bytes(Encoding.PEM))
    return files


def write_service_account(path: Path, token_uri: str) -> None:
    account = {
        "type": "service_account",
        "project_id": FCM_PROJECT,
        "client_email": "sender@example.com",
        "private_key": _pem(rsa.generate_private_key(65537, 2048)).decode(),
        "token_uri": token_uri,
    }
    path.write_text(json.dumps(account))


def _pem(key: ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def _new_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    path.write_bytes(_pem(key))
    return key


def _draft(subject: str, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string("CN=authority"),
        subject_name=x509.Name.from_rfc4514_string(f"CN={subject}"),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(hours=1),
        not_valid_after=now + timedelta(days=2),
    )
