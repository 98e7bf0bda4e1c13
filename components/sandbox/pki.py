"""The certificates by which every part of a sandbox knows every other."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from ..machine.places import write_private

Key = ec.EllipticCurvePrivateKey
LIFETIME = timedelta(days=3650)


def generate(folder: Path) -> None:
    """Write `ca.crt`, `server` and `admin` pairs, and the service account key. The CA's key is dropped."""
    ca_key, ca_name = _new_key(), _name("gpuyard-sandbox")
    usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
    authority = (
        _builder(ca_name, ca_name, ca_key, ca_key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(usage, critical=True)
    )
    _write_certificate(folder / "ca.crt", authority, ca_key)
    for stem, subject in (("server", _name("localhost")), ("admin", _name("admin", "system:masters"))):
        key = _new_key()
        purposes = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        addresses = [x509.DNSName("localhost"), x509.IPAddress(ip_address("127.0.0.1"))]
        leaf = (
            _builder(subject, ca_name, key, ca_key)
            .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
            .add_extension(x509.SubjectAlternativeName(addresses), critical=False)
        )
        _write_certificate(folder / f"{stem}.crt", leaf, ca_key)
        _write_key(folder / f"{stem}.key", key)
    _write_key(folder / "accounts.key", _new_key())


def _new_key() -> Key:
    return ec.generate_private_key(ec.SECP256R1())


def _name(common: str, group: str = "gpuyard") -> x509.Name:
    return x509.Name(
        [
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, group),
            x509.NameAttribute(NameOID.COMMON_NAME, common),
        ]
    )


def _builder(subject: x509.Name, issuer: x509.Name, key: Key, signer: Key) -> x509.CertificateBuilder:
    start = datetime.now(UTC) - timedelta(hours=1)
    return (
        x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), start, start + LIFETIME
        )
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
        )
    )


def _write_certificate(path: Path, builder: x509.CertificateBuilder, signer: Key) -> None:
    write_private(path, builder.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM))


def _write_key(path: Path, key: Key) -> None:
    write_private(path, key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()))
