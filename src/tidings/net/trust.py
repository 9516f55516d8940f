"""The roots that outbound TLS trusts: the system's, and those of `[network] ca_file`."""

import ssl
import sys
import tempfile
from pathlib import Path

from tidings.errors import CannotStart
from tidings.settings import Settings


def extra_roots(settings: Settings) -> str:
    """The PEM text of `ca_file`; empty when there is none."""
    if settings.network.ca_file is None:
        return ""
    path = settings.path(settings.network.ca_file)
    try:
        roots = path.read_text(encoding="ascii", errors="ignore")
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=roots)
    except (ssl.SSLError, ValueError):
        raise CannotStart(f"Bad setting `network.ca_file`: {path} holds no PEM certificate.") from None
    except OSError as error:
        raise CannotStart(f"Bad setting `network.ca_file`: cannot read {path}: {error.strerror}.") from None
    return roots


def tls_context(extra: str) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=_system_bundle())
    if extra:
        context.load_verify_locations(cadata=extra)
    return context


class Bundle:
    """All the roots in one file. libcurl keeps a parsed file, but parses a blob for each connection."""

    def __init__(self, extra: str) -> None:
        self.path = _system_bundle()
        self._file = None
        if not extra:
            return
        # A file with no name is safe from cleaners of the temporary folder, and a crash leaves nothing.
        nameless = sys.platform == "linux"
        self._file = tempfile.TemporaryFile() if nameless else tempfile.NamedTemporaryFile()  # noqa: SIM115
        self._file.write(Path(self.path).read_bytes() + b"\n" + extra.encode())
        self._file.flush()
        self.path = f"/proc/self/fd/{self._file.fileno()}" if nameless else self._file.name

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


def _system_bundle() -> str:
    if path := ssl.get_default_verify_paths().cafile:
        return path
    import certifi  # Only where Python knows of no bundle, as with the installer for macOS.

    return certifi.where()
