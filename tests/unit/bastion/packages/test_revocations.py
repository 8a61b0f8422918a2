"""Every list in a vendor's .crl file is read, and a file that cannot be read passes nothing."""

import datetime

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.plugin_utils._packages.revocations import require_not_revoked
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding

KEY, DAY = ec.generate_private_key(ec.SECP256R1()), datetime.datetime(2025, 1, 1, tzinfo=datetime.UTC)
NAME = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "vendor")])
SIGNER, OTHER = 7, 8
CERTIFICATE = x509.CertificateBuilder(NAME, NAME, KEY.public_key(), SIGNER, DAY, DAY).sign(KEY, hashes.SHA256())


def crl(*serials, encoding=Encoding.DER):
    revoked = [x509.RevokedCertificateBuilder(serial, DAY).build() for serial in serials]
    builder = x509.CertificateRevocationListBuilder(NAME, DAY, DAY, [], revoked)
    return builder.sign(KEY, hashes.SHA256()).public_bytes(encoding)


LAYOUTS = {
    "DER": crl,
    "long DER": lambda serial: crl(*range(100, 130), serial),
    "padded": lambda serial: crl(serial) + bytes(3),
    "a chain": lambda serial: crl() + CERTIFICATE.public_bytes(Encoding.DER) + crl(serial),
    "PEM": lambda serial: crl(serial, encoding=Encoding.PEM),
    "two in PEM": lambda serial: crl(encoding=Encoding.PEM) + crl(serial, encoding=Encoding.PEM),
}


@pytest.fixture
def check(tmp_path):
    def run(content):
        (tmp_path / "list.crl").write_bytes(content)
        require_not_revoked(CERTIFICATE.public_bytes(Encoding.PEM), [tmp_path / "list.crl"], "driver.zip")

    return run


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_signer_is_refused_if_any_list_names_it(check, layout):
    check(LAYOUTS[layout](OTHER))
    with pytest.raises(AscendError, match="has been revoked"):
        check(LAYOUTS[layout](SIGNER))


@pytest.mark.parametrize(
    "content",
    [b"", b"0", b"<html>", b"-----BEGIN", crl()[:-9], crl() + crl(SIGNER)[:-9], CERTIFICATE.public_bytes(Encoding.DER)],
    ids=["empty", "one byte", "text", "broken PEM", "cut", "second cut", "no list"],
)
def test_a_file_that_cannot_be_read_is_refused(check, content):
    with pytest.raises(AscendError, match="cannot be read"):
        check(content)
