"""HPKE as Pine uses it: base mode with X25519, HKDF-SHA256 and ChaCha20-Poly1305."""

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

ENCAPSULATION = 32  # bytes at the start of a sealed value
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)


def public_key(private: bytes) -> bytes:
    return X25519PrivateKey.from_private_bytes(private).public_key().public_bytes_raw()


def seal(plain: bytes, public: bytes, info: str) -> bytes:
    """Raises ValueError for a key that isn't one."""
    return _SUITE.encrypt(plain, X25519PublicKey.from_public_bytes(public), info=info.encode())


def unseal(sealed: bytes, private: bytes, info: str) -> bytes:
    """Raises ValueError if it doesn't open."""
    try:
        key = X25519PrivateKey.from_private_bytes(private)
        return _SUITE.decrypt(sealed, key, info=info.encode())
    except InvalidTag:
        raise ValueError("it doesn't open") from None
