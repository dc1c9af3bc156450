"""What a name, such as `DB_PASSWORD_PROD` or `apiKey`, says about the value that it is given."""

from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from backstory.redaction.rules import compiled
from backstory.redaction.translating import with_english_names

LONGEST_NAME = 80


class Hint(IntEnum):
    """The stronger it is, the less the value has to look like a secret."""

    KEY = 1  # Programs have keys of many kinds, so the value must look random.
    CREDENTIAL = 2  # The value must not read as words.
    SECRET = 3  # Any one word will do.
    PASSWORD = 4  # Anything will do.


class Name(NamedTuple):
    hint: Hint
    word: str  # The one that gave the hint.
    is_variable: bool = False  # It is in capitals, as the environment's variables are.

    @property
    def is_header(self) -> bool:
        return self.word in ("authorization", "cookie")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_HINTS = {
    **dict.fromkeys(_words("password passwd passphrase passcode passwort pwd pw psk pass mnemonic"), Hint.PASSWORD),
    **dict.fromkeys(_words("passwrd pswd pswrd kennwort wachtwoord senha contrasena"), Hint.PASSWORD),
    **dict.fromkeys(_words("bindpw rootpw masterauth"), Hint.PASSWORD),
    **dict.fromkeys(_words("secret pin"), Hint.SECRET),
    **dict.fromkeys(_words("token apikey credential credentials creds authorization"), Hint.CREDENTIAL),
    **dict.fromkeys(_words("key keys tokens secrets passwords auth pat salt pepper cookie"), Hint.KEY),
    **dict.fromkeys(_words("jsessionid phpsessid dockerconfigjson"), Hint.KEY),
}
CLUES = (
    *("pass", "pw", "psk", "mnemonic", "secret", "token", "cred", "key", "auth", "_pat", "salt", "pepper", "cookie"),
    *("jsessionid", "phpsessid", "dockerconfigjson", "pswd", "pswrd", "kennwort", "wachtwoord", "senha", "contrasena"),
    *("seed", "recovery", "backup_code"),
    *(f"pin{following}" for following in ("=", ":", " ", '"', "'", "\\", ">", "_code", "code", "-value")),
)
# Two words that say together what neither does alone.
_PAIRS = {
    **dict.fromkeys([("de", "passe"), ("seed", "phrase"), ("recovery", "phrase")], Hint.PASSWORD),
    **{(first, code): Hint.CREDENTIAL for first in ("recovery", "backup") for code in ("code", "codes")},
    **{(first, "seed"): Hint.CREDENTIAL for first in ("totp", "otp", "mfa", "wallet")},
}
# These also count at the end of a longer word, as in PGPASSWORD.
_ENDINGS = ("password", "passwd", "passphrase", "secret", "token", "apikey")
_KEYS_THAT_OPEN = _words(
    "api access private priv secret account auth app application master signing encryption license licence role"
    " subscription client admin service consumer shared preshared deploy write hmac jwt"
)
_OTHER_KEYS = _words(
    "cache public pub publishable site foreign sort partition storage idempotency object row map query routing"
    " host s3 project issue lookup group unique gpg translation"
)
_OTHER_TOKENS = _words("page next continuation cancellation design css color pad eos bos unk sync")
_PASSES_THAT_OPEN = _words(
    "db database pg mysql redis mongo smtp mail email ftp ssh admin root user proxy auth store key require ldap wifi my"
    " become sudo vault"
)
# After the telling word, these say which secret it is, or how it is spelled.
_WHICH = _words(
    "prod production dev development staging stage test qa uat live local old new current primary secondary backup"
    " admin root value data base b hex plain plaintext raw str string v key confirmation confirm"
)
# And these say that the value is only about the secret.
_ABOUT = _words(
    "file path dir url uri endpoint host name names id ids arn ref type kind length len size count min max limit ttl"
    " expiry expires expiration lifetime timeout age at header prefix suffix field label input error message regex"
    " pattern policy required enabled disabled env var method mode provider algorithm format version reset prompt"
    " placeholder hint stdin command cmd usage budget address authentication encryption encoder hashers validators"
    " rounds days seconds ms fingerprint issuer audience domain selector location source store manager strength rate"
)


def name_in(label: str) -> Name | None:
    """None, if it does not announce a secret."""
    return _name_in(label) if len(label) <= LONGEST_NAME else None


@lru_cache(maxsize=4096)
def _name_in(label: str) -> Name | None:
    if label.count(" ") > 2:  # A sentence.
        return None
    spelled = with_english_names(f"{label}:")
    words = [word.lower() for word in compiled(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+").findall(spelled)]
    for place in reversed(range(len(words))):
        word, before, after = words[place], words[place - 1] if place else "", words[place + 1 :]
        if hint := _hint(word, before, label):
            if word == "pin":
                return Name(hint, word, label.isupper()) if after in ([], ["code"], ["value"]) else None
            if _ABOUT.intersection(after):
                return None
            if not _WHICH.issuperset(after) and not label.isupper():
                hint = Hint.CREDENTIAL if hint is Hint.PASSWORD else Hint.KEY
            return Name(hint, word, label.isupper())
    return None


def _hint(word: str, before: str, label: str) -> Hint | None:
    if (before, word) in _PAIRS:
        return _PAIRS[before, word]
    for ending in ("key", "pass"):
        if word.endswith(ending) and word[: -len(ending)] in _KEYS_THAT_OPEN | _PASSES_THAT_OPEN:
            word, before = ending, word[: -len(ending)]
    match word:
        case "key" if before in ("secret", "password"):
            return Hint.SECRET
        case "key" if before in _KEYS_THAT_OPEN:
            return Hint.CREDENTIAL
        case "key" | "keys" if before in _OTHER_KEYS:
            return None
        case "token" if before in _OTHER_TOKENS:
            return None
        case "pass" if before not in _PASSES_THAT_OPEN and not (before and label.isupper()):
            return Hint.CREDENTIAL  # Tests pass, and compilers make passes.
    return _HINTS.get(next((ending for ending in _ENDINGS if word.endswith(ending)), word))
