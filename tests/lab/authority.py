"""A certificate authority that lasts for one run of the lab."""

import datetime
import ipaddress
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID


@dataclass(frozen=True)
class Identity:
    """PEM files that anyone can read, good for a server or a client."""

    certificate: Path
    key: Path

    def server_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.key)
        return context


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _subject(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name[:64])])


class Authority:
    """`path` is its certificate and `key_path` its key. Nobody trusts a second one."""

    def __init__(self, directory: Path, name: str = "bawn lab CA") -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._directory = directory
        self._name = _subject(name)
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._issued = 0
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        builder = (self._builder(self._name, self._key, days=7)
                   .add_extension(x509.BasicConstraints(True, None), critical=True)
                   .add_extension(usage, critical=True))
        identity = self._save("ca", builder, self._key)
        self.path, self.key_path = identity.certificate, identity.key

    def issue(self, *names: str, expired: bool = False) -> Identity:
        """A certificate for these host names or addresses."""
        key = ec.generate_private_key(ec.SECP256R1())
        alternatives = x509.SubjectAlternativeName([_general_name(name) for name in names])
        builder = (self._builder(_subject(names[0]), key, days=-1 if expired else 7)
                   .add_extension(alternatives, critical=False))
        self._issued += 1
        return self._save(f"leaf-{self._issued}", builder, key)

    def subject_hash(self) -> str:
        """Its file name in a hashed directory, less the suffix."""
        command = ["openssl", "x509", "-noout", "-subject_hash", "-in", str(self.path)]
        return subprocess.check_output(command, text=True, timeout=30).strip()

    def _builder(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey,
                 days: int) -> x509.CertificateBuilder:
        now = datetime.datetime.now(datetime.timezone.utc)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        return (x509.CertificateBuilder()
                .subject_name(subject)
                .issuer_name(self._name)
                .public_key(key.public_key())
                .serial_number(x509.random_serial_number())
                .not_valid_before(now - datetime.timedelta(days=2))
                .not_valid_after(now + datetime.timedelta(days=days))
                .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
                .add_extension(issuer, critical=False))

    def _save(self, stem: str, builder: x509.CertificateBuilder,
              key: ec.EllipticCurvePrivateKey) -> Identity:
        identity = Identity(self._directory / f"{stem}.crt", self._directory / f"{stem}.key")
        pem = serialization.Encoding.PEM
        identity.certificate.write_bytes(builder.sign(self._key, hashes.SHA256()).public_bytes(pem))
        identity.key.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        return identity
