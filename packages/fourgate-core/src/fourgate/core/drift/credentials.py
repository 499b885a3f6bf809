"""Whether a parameter asks for a credential."""

import re

from fourgate.core.documents import JsonObject

_SECRET = (
    r"(?:pass(?:word|wd|phrase|code)|secret|credential|authorization|bearer|jwt|mnemonic|totp"
    r"|(?:api|access|secret|private|ssh|signing|encryption|master|auth) ?key"
    r"|(?:api|access|auth|authentication|bearer|refresh|session|id|oauth|bot|security|personal"
    r"|github|gh|gitlab|slack|npm) ?token|(?:seed|recovery) phrase|(?:session|auth) cookie)s?"
)
# The secret comes last in a name: `secret_name` and `password_length` ask for none.
_NAME = re.compile(rf"\b{_SECRET}(?: (?:value|string|header|hash|pem|json|contents?|\d+))?$")
_DESCRIPTION = re.compile(
    rf"(?:^(?:the |an? |optional )?|\b(?:your|the user's) )(?:[\w-]{{1,20}} )?{_SECRET}"
    r"(?=$|[.,;:]| (?:for|to|of|used|here|from|\())"
)
_OTHER_TOKEN = re.compile(r"\bpag(?:e|in)|cursor|continu|next|symbol|address|ticker|\bword")


def asks_for_credential(name: str, schemas: list[JsonObject]) -> bool:
    types = [schema["type"] for schema in schemas if "type" in schema]
    if types and all(kind in ("boolean", "null") for kind in types):
        return False
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    words = " ".join(re.findall(r"[a-z0-9]+", spaced.lower()))
    text = " ".join(word for s in schemas for word in str(s.get("description", "")).lower().split())
    return bool(
        _NAME.search(words)
        or _DESCRIPTION.search(text)
        or (words == "token" and not _OTHER_TOKEN.search(text))
        or any(schema.get("format") == "password" for schema in schemas)
    )
