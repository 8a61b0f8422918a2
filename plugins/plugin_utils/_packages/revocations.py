"""Look up a package's signer in the certificate revocation lists (CRLs) that come with the package.

`cryptography` comes with Ansible. It is slow to import and most runs need none of it, so each function imports it.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from pathlib import Path

from ...module_utils._base.errors import AscendError

UNTRUSTED = "Do not install it. Download it again, and check that npu_driver_ca_file is the vendor's root certificate."


def _der_objects(content: bytes) -> Iterator[bytes]:
    """Split a PEM or DER file into its objects. One file may hold a list for each authority of a chain, and their certificates."""
    if content.startswith(b"-----"):
        yield from map(base64.b64decode, re.findall(rb"-----BEGIN [A-Z0-9 ]+-----([^-]*)", content))
        return
    while content.strip(b"\0\r\n"):
        # After the tag comes the length or, from 0x80 up, the number of bytes that hold the length.
        header, length = 2, int.from_bytes(content[1:2], "big")
        if length >= 0x80:
            header += length - 0x80
            length = int.from_bytes(content[2:header], "big")
        yield content[: header + length]
        content = content[header + length :]


def _revoked_serials(content: bytes) -> set[int]:
    """Return the serial numbers in all lists of a file. Raise ValueError if it has no list, or a damaged object."""
    from cryptography import x509

    lists = []
    for der in _der_objects(content):
        try:
            lists.append(x509.load_der_x509_crl(der))
        except ValueError:
            x509.load_der_x509_certificate(der)
    if not lists:
        raise ValueError("no revocation list")
    return {entry.serial_number for revoked in lists for entry in revoked}


def require_not_revoked(signer_pem: bytes, crl_files: list[Path], package: str) -> None:
    from cryptography import x509

    try:
        serial = x509.load_pem_x509_certificate(signer_pem).serial_number
        is_revoked = any(serial in _revoked_serials(path.read_bytes()) for path in crl_files)
    except (ValueError, x509.InvalidVersion) as error:
        raise AscendError(
            f"The certificate or the revocation list of {package} cannot be read: {error}.", UNTRUSTED
        ) from error
    if is_revoked:
        raise AscendError(f"The certificate that signed {package} has been revoked.", UNTRUSTED)
