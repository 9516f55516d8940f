"""Throw-away keys: a certificate authority, a certificate for loopback, and an APNs signing key."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

_AUTHORITY = "Tidings simulator"


class Credentials:
    """Writes its files into `folder`. Give `ca_file` to the server as `[network] ca_file`."""

    def __init__(self, folder: Path) -> None:
        folder = folder.resolve()
        folder.mkdir(parents=True, exist_ok=True)
        self.ca_file = folder / "ca.pem"
        self.certificate_file = folder / "server.pem"
        self.certificate_key_file = folder / "server.key"
        self.apns_key_file = folder / "apns.p8"

        authority_key = ec.generate_private_key(ec.SECP256R1())
        server_key = _write_new_key(self.certificate_key_file)
        self.apns_public_key = _write_new_key(self.apns_key_file).public_key()

        signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        authority = (
            _certificate(_AUTHORITY, authority_key, authority_key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signs_certificates, critical=True)
        )
        names = [x509.DNSName("localhost"), *(x509.IPAddress(ip_address(ip)) for ip in ("127.0.0.1", "::1"))]
        server = _certificate("localhost", server_key, authority_key).add_extension(
            x509.SubjectAlternativeName(names), critical=False
        )
        self.ca_file.write_bytes(authority.sign(authority_key, SHA256()).public_bytes(Encoding.PEM))
        self.certificate_file.write_bytes(server.sign(authority_key, SHA256()).public_bytes(Encoding.PEM))

    def server_context(self, *protocols: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate_file, self.certificate_key_file)
        context.set_alpn_protocols(protocols)
        return context


def _write_new_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    path.touch(mode=0o600)
    path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return key


def _certificate(
    subject: str, key: ec.EllipticCurvePrivateKey, authority_key: ec.EllipticCurvePrivateKey
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN={subject}"))
        .issuer_name(x509.Name.from_rfc4514_string(f"CN={_AUTHORITY}"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=30))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()), critical=False
        )
    )
