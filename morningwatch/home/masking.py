"""Keeps keys, tokens and email addresses out of everything that is stored, shown or sent."""

import re
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

KEY_MASK = "[masked]"
EMAIL_MASK = "[email]"

# Anything shorter is a placeholder, and masking it would shred ordinary words.
_SHORTEST_SECRET = 8
_SHORT = 32

_KEY_SHAPES = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        gh[pousr]_[A-Za-z0-9]{20,} | github_pat_\w{20,} | glpat-[\w-]{20,}
      | [sr]k_(?:live|test)_[A-Za-z0-9]{8,} | whsec_[A-Za-z0-9]{16,}
      | (?:pi|seti)_[A-Za-z0-9]{1,64}_secret_[A-Za-z0-9]+
      | sk-ant-[\w-]{8,} | sk-(?=[\w-]{0,60}\d)[\w-]{20,}
      | xox[abeprs]-[\w-]{10,} | sntry[su]_[\w+/=]{20,} | npm_[A-Za-z0-9]{30,} | hf_[A-Za-z0-9]{30,}
      | A[KS]IA[A-Z0-9]{16} | AIza[\w-]{35} | pypi-[\w-]{50,} | SG\.[\w-]{20,24}\.[\w-]{30,}
      | (?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}
    )
    | -----BEGIN[A-Z ]{0,30}PRIVATE\ KEY-----(?:[A-Za-z0-9+/=\s]|\\n)*(?:-----END[A-Z ]{0,45}-----)?
    """,
    re.VERBOSE | re.ASCII,
)
# Secrets with no shape of their own, known by what stands before them.
_INTRODUCED_SECRET = re.compile(
    r"""(?P<lead>(?:bearer\ | (?:password|passwd|secret|token|api[_-]?key)["']?\ ?[=:]\ ?["']?))
        (?=[\w+/.~!@#%^-]{0,200}\d)(?=[\w+/.~!@#%^-]{0,200}[a-z])[\w+/.~!@#%^-]{12,}=*
    | (?P<user>://[^\s/:@]{0,64}:)[^\s/@]{1,200}(?=@)
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# The lookahead spares `logo@2x.png` and `pkg@1.2.x`.
# Only Latin letters count, since in a script with no spaces an address runs straight on from its sentence.
_WORD = r"A-Za-z0-9_\u00c0-\u024f"
_EMAIL = re.compile(
    rf"(?<![{_WORD}.+%-])[{_WORD}.+%-]++@(?!\dx\.|\d+\.\d)(?:[{_WORD}-]{{1,63}}\.){{1,8}}[A-Za-z]{{2,24}}(?![{_WORD}])"
)

# Every finding passes through here, and substring tests cost a tenth of what the patterns do.
_KEY_HINTS = (
    *("gh" + kind + "_" for kind in "pousr"),
    *("github_pat_", "glpat-", "k_live_", "k_test_", "whsec_", "_secret_", "sk-", "xox", "sntry", "npm_"),
    *("hf_", "AKIA", "ASIA", "AIza", "pypi-", "SG.", "eyJ", "-----BEGIN"),
)
_INTRODUCTION_HINTS = ("bearer ", "passw", "secret", "token", "key", "@")

_ESCAPED_IN_JSON = re.compile(r'["\\\x00-\x1f]')


class _Secrets(NamedTuple):
    values: tuple[str, ...] = ()
    starts: frozenset[str] = frozenset()
    """A hundred products' keys begin alike, so a look for these rules them all out."""
    has_escapes: bool = False


_own_secrets = _Secrets()


def remember_secret(value: str) -> None:
    """Has this process mask the value from now on, whatever its shape."""
    global _own_secrets
    if len(value) >= _SHORTEST_SECRET and value not in _own_secrets.values:
        _own_secrets = _Secrets(
            tuple(sorted((*_own_secrets.values, value), key=len, reverse=True)),
            _own_secrets.starts | {value[:_SHORTEST_SECRET]},
            _own_secrets.has_escapes or _ESCAPED_IN_JSON.search(value) is not None,
        )


def mask_keys(text: str) -> str:
    return (_without_keys if len(text) > _SHORT else _remembered)(text, _own_secrets)


def _without_keys(text: str, own_secrets: _Secrets) -> str:
    for secret in own_secrets.values if any(map(text.__contains__, own_secrets.starts)) else ():
        text = text.replace(secret, KEY_MASK)
    if any(map(text.__contains__, _KEY_HINTS)):
        text = _KEY_SHAPES.sub(KEY_MASK, text)
    if any(map(text.lower().__contains__, _INTRODUCTION_HINTS)):
        text = _INTRODUCED_SECRET.sub(rf"\g<lead>\g<user>{KEY_MASK}", text)
    return text


# Most of what is masked is the same few field names and labels.
_remembered = lru_cache(maxsize=4096)(_without_keys)


def mask(text: str) -> str:
    """For outside text: keys and email addresses go."""
    text = mask_keys(text)
    return _EMAIL.sub(EMAIL_MASK, text) if "@" in text else text


def is_plainly_clean(encoded: bytes) -> bool:
    """Whether masking would change no string of this JSON. One look at a line is quicker than one at each."""
    text = encoded.decode(errors="replace")
    return not (
        "\\u" in text
        or "\\/" in text
        or any(map(text.lower().__contains__, _INTRODUCTION_HINTS))
        or any(map(text.__contains__, _KEY_HINTS))
        or any(map(text.__contains__, _own_secrets.starts))
        or _own_secrets.has_escapes
    )


def person_key(address: str) -> str:
    """Stands for an email address, so that `forget` can find a person whose address was never stored."""
    return sha256(f"morningwatch person {address.strip().lower()}".encode()).hexdigest()[:16]


def people_in(text: str) -> list[str]:
    return sorted({person_key(found[0]) for found in _EMAIL.finditer(text)}) if "@" in text else []


def mask_values(value: Any) -> Any:
    """`mask` applied to every string in a JSON-like value."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {mask(key): mask_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mask_values(item) for item in value]
    return value
