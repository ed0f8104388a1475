"""The key and certificate that every task of a cluster must hold. Whoever has the file can run code there."""

from __future__ import annotations

import contextlib
import datetime
import os
import tempfile
from pathlib import Path

import platformdirs
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from stillflow.base.errors import PermissionDeniedError


def _new_key() -> bytes:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "stillflow cluster")])
    times = now - datetime.timedelta(days=2), now + datetime.timedelta(days=7300)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *times)
    builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
    builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return secret + builder.sign(key, hashes.SHA256()).public_bytes(pem)


def key_file() -> str:
    """Made on first use. If several tasks start at once, they all get the first one's."""
    path = Path(
        os.environ.get("STILLFLOW_CLUSTER_KEY") or Path(platformdirs.user_config_dir("stillflow"), "cluster.pem")
    )
    if not path.exists():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent) as file, contextlib.suppress(FileExistsError):
            file.write(_new_key())
            file.flush()
            os.link(file.name, path)
    if os.name == "posix" and path.stat().st_mode & 0o077:
        raise PermissionDeniedError.of(f"Others can read the cluster's key. Run: chmod 600 {path}")
    return str(path)
