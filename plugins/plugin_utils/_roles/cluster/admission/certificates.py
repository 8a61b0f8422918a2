"""The webhook's certificate. It is its own authority, so no further key has to be kept."""

from __future__ import annotations

import datetime

from ...._data import library

VALID_DAYS = 1825
RENEW_DAYS = 365


def _now() -> datetime.datetime:
    return datetime.datetime.now(datetime.timezone.utc)


def issue(name: str, days: int = VALID_DAYS) -> tuple[bytes, bytes]:
    """The certificate and its key, as PEM."""
    x509, ec = library("cryptography.x509"), library("cryptography.hazmat.primitives.asymmetric.ec")
    hashes, serialization = (library(f"cryptography.hazmat.primitives.{part}") for part in ("hashes", "serialization"))
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        # A day early, for clocks that disagree.
        .not_valid_before(_now() - datetime.timedelta(days=1))
        .not_valid_after(_now() + datetime.timedelta(days=days))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return certificate.public_bytes(serialization.Encoding.PEM), private


def days_left(pem: bytes) -> int:
    """0 for what is no certificate."""
    try:
        certificate = library("cryptography.x509").load_pem_x509_certificate(pem)
    except ValueError:
        return 0
    end = getattr(certificate, "not_valid_after_utc", None) or certificate.not_valid_after.replace(
        tzinfo=datetime.timezone.utc
    )
    return max(0, int((end - _now()).days))
