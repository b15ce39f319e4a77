"""Throw-away TLS keys. Whoever reaches a Dask scheduler or worker can run code as its user."""

import datetime
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from distributed import Security


@contextmanager
def private_folder(parent: str | None = None) -> Iterator[Path]:
    """One that only the user can read, and that is removed afterwards."""
    with tempfile.TemporaryDirectory(
        prefix=".", suffix=".sweep", dir=parent, ignore_cleanup_errors=True
    ) as name:
        yield Path(name).absolute()


def write_keys(folder: Path) -> None:
    """A key and its self-signed certificate. Dask's own are RSA, which takes longer to make."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "sweep")])
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - datetime.timedelta(days=1),  # the clocks of nodes differ
        not_valid_after=now + datetime.timedelta(days=365),
    ).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    with os.fdopen(os.open(folder / "key.pem", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    (folder / "certificate.pem").write_bytes(certificate.public_bytes(pem))


def security(folder: Path) -> "Security":
    """Dask's settings under which only holders of the folder's key are let in."""
    from distributed import Security

    key, certificate = str(folder / "key.pem"), str(folder / "certificate.pem")
    files = {"tls_ca_file": certificate}
    for role in "scheduler", "worker", "client":
        files |= {f"tls_{role}_key": key, f"tls_{role}_cert": certificate}
    return Security(require_encryption=True, **files)
