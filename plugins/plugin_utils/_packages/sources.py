"""Driver packages that do not lie ready in the folder: inside the vendor's signed .zip, or on a mirror."""

from __future__ import annotations

import http.client
import os
import shutil
import urllib.parse
import zipfile
import zlib
from pathlib import Path

from ...module_utils._base.errors import AscendError
from ...module_utils._system import files as system_files
from ...module_utils._system import process
from ...module_utils._system.archive import COPY_AGAIN, MAX_BYTES
from .revocations import UNTRUSTED, require_not_revoked

# Installers, and the images of an MCU.
PACKAGE_SUFFIXES = (".run", ".hpm", ".bin")


def _extract(path: Path, folder: Path, label: str) -> list[Path]:
    """Extract the files that we use, by base name only, so that no member can leave the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with zipfile.ZipFile(path) as archive:
            wanted = [
                entry
                for entry in archive.infolist()
                if entry.filename.endswith((*PACKAGE_SUFFIXES, ".zip", ".cms", ".crl"))
            ]
            if sum(entry.file_size for entry in wanted) > MAX_BYTES:
                raise AscendError(f"{label} holds more than {MAX_BYTES >> 30} GiB.", COPY_AGAIN)
            for entry in wanted:
                with archive.open(entry) as source, open(folder / os.path.basename(entry.filename), "wb") as output:
                    shutil.copyfileobj(source, output)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise AscendError(f"{label} is corrupt: {error}.", COPY_AGAIN) from error
    return sorted(entry for entry in folder.iterdir() if entry.is_file())


def unzip(path: str, folder: Path, ca_file: str) -> list[str]:
    """Unpack a vendor's .zip and its inner archives. Return the paths of the packages in them."""
    label = os.path.basename(path)
    outer = _extract(Path(path), folder, label)
    inner = [entry for entry in outer if entry.suffix == ".zip"]
    if ca_file:
        if not inner:
            raise AscendError(f"{label} has no signed inner archive, so it cannot be verified.", UNTRUSTED)
        for archive in inner:
            _verify(archive, [entry for entry in outer if entry.suffix == ".crl"], ca_file, label)
    files = [entry for archive in inner for entry in _extract(archive, folder / "inner", label)]
    # With a CA file, only what the signature covers is used.
    if not ca_file:
        files += outer
    return [str(entry) for entry in dict.fromkeys(files) if entry.suffix in PACKAGE_SUFFIXES]


def _verify(archive: Path, revocations: list[Path], ca_file: str, label: str) -> None:
    """Raise unless the archive's CMS signature verifies against the CA file, and its signer is not revoked."""
    signer = archive.with_suffix(".signer")
    # Signing certificates expire long before packages stop being used, and the vendor's own check ignores time too.
    trust = ["-CAfile", os.path.abspath(ca_file), "-no-CApath", "-purpose", "any", "-no_check_time"]
    if "-no-CAstore" in process.run(["openssl", "cms", "-help"]).output:
        trust.append("-no-CAstore")
    content = ["-inform", "DER", "-binary", "-in", f"{archive}.cms", "-content", str(archive)]
    done = process.run(["openssl", "cms", "-verify", *content, *trust, "-signer", str(signer), "-out", os.devnull], 600)
    if done.status:
        raise AscendError(
            f"The signature of {label} does not verify against {ca_file}: {process.tail(done.stderr, 1)}", UNTRUSTED
        )
    if revocations:
        require_not_revoked(signer.read_bytes(), revocations, label)


def download(url: str, checksum: str) -> str:
    """Download to the bastion's cache, so that nodes need no route to the mirror."""
    # Slow to import, and most runs download nothing.
    from ansible.module_utils import urls

    parts = urllib.parse.urlsplit(url)
    shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    if parts.scheme not in ("http", "https") or not checksum:
        raise AscendError(
            "npu_driver_url needs an http or https address, and npu_driver_checksum.", "Set both, or neither."
        )
    digest = checksum.lower().removeprefix("sha256:")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "npuops-ascend", digest)
    path = cache / os.path.basename(urllib.parse.unquote(parts.path))
    if not path.is_file() or system_files.sha256(str(path)) != digest:
        cache.mkdir(parents=True, exist_ok=True)
        scratch = Path(system_files.scratch_name(str(path)))
        try:
            with urls.open_url(url, timeout=60) as response, scratch.open("wb") as output:
                while (block := response.read(1 << 20)) and output.tell() <= MAX_BYTES:
                    output.write(block)
            if system_files.sha256(str(scratch)) != digest:
                raise AscendError(f"{shown} does not match npu_driver_checksum.", "Check both.")
            scratch.replace(path)
        except (OSError, urls.ConnectionError, http.client.HTTPException, ValueError) as error:
            why = getattr(error, "reason", None) or getattr(error, "strerror", None) or type(error).__name__
            raise AscendError(f"Cannot download {shown}: {why}.", "Check npu_driver_url from the bastion.") from error
        finally:
            scratch.unlink(missing_ok=True)
    return str(path)
