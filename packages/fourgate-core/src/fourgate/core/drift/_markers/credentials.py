"""Whether a parameter asks for a credential."""

import re

from fourgate.core._files.json_files import JsonObject

# Services whose "key" or "token" is a secret. Most keys are not: `sort_key`, `issue_key`.
_ISSUER = (
    r"(?:github|git hub|gh|gitlab|bitbucket|slack|discord|telegram|notion"
    r"|figma|airtable|npm|pypi|hf|hugging ?face|open ?ai|anthropic|gemini|google|maps|aws|gcp"
    r"|azure|cloudflare|stripe|twilio|sendgrid|supabase|datadog|sentry)"
)
_SECRET = (
    r"(?:pass(?:word|wd|phrase|code)|secret|credential|authorization|bearer|jwt|mnemonic|totp"
    r"|(?:api|access|secret|private|ssh|signing|encryption|master|auth|admin"
    r"|subscription|service (?:account|role)) ?key"
    r"|(?:api|access|auth|authentication|bearer|refresh|session|id|oauth|bot|security|personal"
    r"|integration) ?token|(?:seed|recovery) phrase|(?:session|auth) cookie)s?"
)
# The secret comes last in a name: `secret_name` and `password_length` ask for none.
_END = r"(?: (?:value|string|header|hash|pem|json|contents?|\d+))?$"
_NAME = (
    rf"\b(?:{_SECRET}|{_ISSUER} ?(?:key|token|pat)s?|otp|\w+ pwd"
    r"|(?:jira|confluence|linear|vault) (?:token|pat)"
    rf"|(?:db|database|mysql|pg|redis|smtp|imap|ftp|ssh|proxy|user|admin|root|auth) ?pass){_END}"
)
_DESCRIPTION = (
    r"(?:(?:^(?:the |an? |optional )?|\b(?:your|the user's) )(?:[\w-]{1,20} )?"
    rf"{_SECRET}|(?:^(?:the |an? )?{_ISSUER}|\byour) (?:[\w-]{{1,20}} ){{0,2}}"
    r"(?:api key|(?:api|access) token|password))"
    r"(?=$|[.,;:]| (?:for|to|of|used|here|from|with|\())"
    r"|^(?:the |an? )?(?:token|key) (?:used )?(?:to|for) authenticat"
)
# A token, unlike a key, is a secret unless its name or its description says what else it is.
_PLAIN_TOKEN = (
    r"\b(?:page|paging|pagination|next|prev|previous|continuation|continue|cursor|sync|delta|resume"
    r"|scroll|offset|after|before|since|start|end|stop|last|change|version|idempotency|client"
    r"|request|progress|cancel|cancellation|confirm|confirmation|lock|task|file|folder|doc|document"
    r"|node|max|min|per|eos|bos|pad|mask|from|to|in|out|input|output|base|quote|buy|sell|source"
    r"|target|design|search) token"
)
_OTHER_TOKEN = (
    r"\bpag(?:e|in)|cursor|continu|next|idempoten|previous (?:call|response)"
    r"|symbol|address|ticker|\bswap|\bword"
)
_COUNT = r"(?:num|number|n|count|max|min|total) "
_REFERENCE = r"\b(?:id|name|arn|ref)$"
_STORED_SECRET = r"^(?:the |an? )?(?:secret|credential) to (?!auth|sign|log)"


def asks_for_credential(name: str, schemas: list[JsonObject]) -> bool:
    types = [schema["type"] for schema in schemas if "type" in schema]
    if types and all(kind in ("boolean", "null") for kind in types):
        return False
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    words = " ".join(re.findall(r"[a-z0-9]+", spaced.lower()))
    # A one-time code may be a number, so the type alone does not make a count.
    numeric = bool(types) and all(kind in ("integer", "number", "null") for kind in types)
    if numeric and re.match(_COUNT, words):
        return False
    text = " ".join(word for s in schemas for word in str(s.get("description", "")).lower().split())
    if re.search(_REFERENCE, words):
        # "The secret to look up" says what an id refers to.
        text = re.sub(_STORED_SECRET, "it ", text)
    return bool(
        re.search(_NAME, words)
        or re.search(_DESCRIPTION, text)
        or (_is_secret_token(words, text) and (words == "token" or not numeric))
        or any(schema.get("format") == "password" for schema in schemas)
    )


def _is_secret_token(words: str, text: str) -> bool:
    named = re.search(rf"\btoken{_END}", words) and not re.search(_PLAIN_TOKEN, words)
    return bool(named) and not re.search(_OTHER_TOKEN, text)
