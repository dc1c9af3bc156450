"""Other scripts' words for a password, which the rules can't read, since they know only ASCII."""

from backstory.redaction.rules import compiled

# Each is as long as its stand-in, so that positions carry over.
_STAND_INS = {
    **dict.fromkeys(("密码", "密碼"), "pw"),
    **dict.fromkeys(("密码是", "密碼是", "密码为"), "pw:"),
    **dict.fromkeys(("пароль", "Пароль"), "passwd"),
    **dict.fromkeys(("contraseña", "Contraseña"), "passphrase"),
    "パスワード": "pswrd",
    "パスワードは": "pswrd:",
    "비밀번호": "pswd",
}
_AS_A_NAME = "|".join(
    word if stand_in.endswith(":") else rf"""{word}(?=\\{{0,7}}+["']?\ ?[:=\uff1a])"""
    for word, stand_in in _STAND_INS.items()
)


def with_english_names(text: str) -> str:
    # Looking for one letter of each word is many times faster than looking for the words.
    if text.isascii() or not ("密" in text or "ь" in text or "ñ" in text or "ワ" in text or "번" in text):
        return text
    return compiled(_AS_A_NAME).sub(lambda word: _STAND_INS[word[0]], text)
