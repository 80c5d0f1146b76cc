"""An operator, an account and a user for NATS, with their keys and signed tokens."""

import base64
import binascii
import json
import subprocess
from pathlib import Path

from harness import Json


def openssl(*arguments: str | Path) -> bytes:
    return subprocess.check_output(["openssl", *arguments])


def nkey_text(raw: bytes) -> str:
    checksum = binascii.crc_hqx(raw, 0).to_bytes(2, "little")
    return base64.b32encode(raw + checksum).decode().rstrip("=")


def url_text(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


class Key:
    """An Ed25519 key. In base 32, its text starts with the first letter of its role."""

    def __init__(self, file: Path, role: str) -> None:
        self.file, self.role = file, role
        openssl("genpkey", "-algorithm", "ed25519", "-out", file)
        letter = ord(role[0]) - ord("a")
        export = ("pkey", "-in", str(file), "-outform", "DER")
        self.public = nkey_text(bytes([letter << 3]) + openssl(*export, "-pubout")[-32:])
        seed_letters = (ord("s") - ord("a")) << 11 | letter << 6
        self.seed = nkey_text(seed_letters.to_bytes(2, "big") + openssl(*export)[-32:])

    def token_for(self, subject: "Key", **claims: Json) -> str:
        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        body = {"iss": self.public, "sub": subject.public,
                "nats": {"type": subject.role, "version": 2, **claims}}
        signed = self.file.with_suffix(".signed")
        signed.write_text(".".join(url_text(json.dumps(part).encode()) for part in (header, body)))
        signature = openssl("pkeyutl", "-sign", "-rawin", "-inkey", self.file, "-in", signed)
        return f"{signed.read_text()}.{url_text(signature)}"


def write_operator_files(folder: Path) -> tuple[Path, Path]:
    """Gives the server's settings and the user's credentials."""
    operator, user = Key(folder / "operator.pem", "operator"), Key(folder / "user.pem", "user")
    system, account = Key(folder / "system.pem", "account"), Key(folder / "account.pem", "account")
    unlimited = dict.fromkeys(("subs", "data", "payload"), -1)
    storage = dict.fromkeys(("conn", "disk_storage", "streams", "consumer"), -1)
    settings, credentials = folder / "nats.conf", folder / "user.creds"
    settings.write_text(json.dumps({
        "operator": operator.token_for(operator), "system_account": system.public,
        "resolver": "MEMORY",
        "resolver_preload": {
            system.public: operator.token_for(system, limits={**unlimited, "conn": -1}),
            account.public: operator.token_for(account, limits={**unlimited, **storage})},
    }, indent=1))
    parts = {"NATS USER JWT": account.token_for(user, **unlimited), "USER NKEY SEED": user.seed}
    credentials.write_text("".join(f"-----BEGIN {name}-----\n{text}\n------END {name}------\n\n"
                                   for name, text in parts.items()))
    return settings, credentials
