"""The webhook's certificate. It is its own authority, so no further key has to be kept.

`cryptography` comes with Ansible. It is slow to import and most runs need none of it, so each function imports it.
"""

from __future__ import annotations

import datetime

VALID_DAYS = 1825
RENEW_DAYS = 365


def _now() -> datetime.datetime:
    return datetime.datetime.now(datetime.timezone.utc)


def issue(name: str, days: int = VALID_DAYS) -> tuple[bytes, bytes]:
    """Return a new certificate and its key, as PEM."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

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
    """Return the whole days until the certificate expires. Return 0 if it has expired, or cannot be read."""
    from cryptography import x509

    try:
        certificate = x509.load_pem_x509_certificate(pem)
    except ValueError:
        return 0
    if hasattr(certificate, "not_valid_after_utc"):
        end = certificate.not_valid_after_utc
    else:
        # Before cryptography 42.
        end = certificate.not_valid_after.replace(tzinfo=datetime.timezone.utc)
    return max(0, (end - _now()).days)
