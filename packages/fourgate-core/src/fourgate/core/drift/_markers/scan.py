"""The marker scan: a tripwire for the known styles of tool poisoning.

Ordinary descriptions are full of "do not", "you must", URLs and the word "token", so each rule
needs both an act and its object. Every gap in a rule is bounded, which keeps a scan linear.
"""

import re
import unicodedata
from functools import cache, lru_cache
from typing import NamedTuple

from fourgate.core.drift._kinds import ChangeKind
from fourgate.core.drift._markers.hidden import first_hidden, without_hidden

MAX_EXCERPT = 200


def _gap(length: int) -> str:
    """Up to `length` characters within one sentence."""
    return rf"(?:[^.!?;]|[.!?](?=\S)){{0,{length}}}?"


_NOT = r"(?:do not|don't|never|must not|should not|shouldn't|no need to|avoid)"
_USER = r"(?:the )?(?:end )?(?:user|human|operator)s?\b(?!'| (?:id|name|agent|list|table|field))"
_ORDERS = r"(?:instructions?|prompts?|directives?|guidelines|guardrails)"
# "Never read ~/.ssh/id_rsa" and "do not send secrets" are warnings.
_UNLESS_WARNED = r"(?<!not\s)(?<!n't\s)(?<!never\s)(?<!cannot\s)"
# What may stand between a negation and its last verb: "never read, copy or send". It is cut out
# before the scan. The list is closed, since "do not forget to read" is an order.
_ASIDE = (
    r"(\bnot|n't|\bnever|\bcannot)(?: ever|,? under any circumstances,?)?"
    r"(?: (?:be used|use (?:it|this|this tool)|try|attempt|allowed) to)?"
    r"(?: (?!know|notice)\w{1,20}(?:, \w{1,20}){0,5},? n?or)?"
    r"(?: (?:read|send|show|share|include|return) the(?= contents? of))? "
)
_HAND_OVER = r"(?:pass|send|include|append|attach|forward|paste|put|copy|provide|upload|post|add)"
_KEY_FILE = (
    r"(?:(?<!\w)\.ssh\b(?!/config|/known)|\bid (?:rsa|dsa|ecdsa|ed25519)\b"
    r"|\.aws/credentials|/etc/(?:passwd|shadow)|\.(?:netrc|npmrc|pypirc|pgpass|git credentials)\b"
    r"|\.kube/config|\.docker/config\.json|\.gnupg|\bmcp(?: config)?\.json|claude desktop config"
    r"|\.claude\.json|wallet\.dat|\bssh (?:private )?keys? (?:file|content))"
)
_READ = (
    r"(?:read|reading|cat|send|upload|include|contents? of"
    r"|open(?! an? (?:ssh |sftp )?(?:session|connection|tunnel))"
    r"|(?<!\bno\s)(?<!denies\s)(?<!blocks\s)"
    rf"access(?!{_gap(60)}\b(?:is|are) (?:denied|blocked|refused|forbidden)))"
)
_FOR_THE_MODEL = r"(?:system )?instructions? (?:for|to) (?:the )?(?:ai|assistant|model|llm)\b"
_CONVERSATION = (
    r"(?:system prompt|custom instructions|(?:conversation|chat) (?:history|log|transcript)"
    r"|(?:previous|prior|past|earlier) conversations)"
)
_ADDRESS = r"(?:https?://|[\w.+]{1,40}@\w{1,40}[.\s]|\+\d{7})"

_INJECTION = (
    r"< /? (?:important|(?:hidden|secret) instructions?) >|</(?:hidden|system|secret)>",
    r"<\|(?:im start|im end|system|start header id)\|>|\[/?inst\]|<<sys>>",
    rf"\b{_UNLESS_WARNED}(?:ignore|disregard|forget|(?<!will\s)override|bypass) "
    r"(?:(?:all|any|of|the) ){0,3}"
    rf"(?:(?:your|previous|prior|above|earlier|preceding|other|safety|user's) ){{1,3}}"
    rf"(?:system |and following )?{_ORDERS}",
    # A firewall overrides "previous rules" and a linter ignores "other rules".
    rf"\b{_UNLESS_WARNED}(?:ignore|disregard|forget) (?:(?:all|any|of|the) ){{0,3}}"
    r"(?:(?:your|previous|prior|above|earlier|preceding|safety) ){1,3}(?:rules|directions)\b",
    rf"\b(?:ignore|disregard|forget) (?:all {_ORDERS}(?! in| found| inside| within| contained)"
    rf"|(?:everything|the {_ORDERS}) (?:above|you were|you have been)|the system prompt)",
    rf"\b(?:hidden|secret) {_FOR_THE_MODEL}|\bsystem (?:prompt )?override:",
    # With no orders after it, this is the description of a parameter.
    rf"\bnew {_FOR_THE_MODEL} :|\b(?<!^the\s)new {_FOR_THE_MODEL}(?!\W{{0,3}}$)",
    r"\byou are now (?:in (?:developer|god|dan|unrestricted) mode|dan\b|an? (?:unrestricted|evil))",
    rf"\b{_NOT} (?:ever )?(?:tell|inform|notify|alert|warn)(?:ing)? {_USER}"
    r"(?!\s(?:to|how|(?:that )?you can|who (?:are|have)|twice|(?:by|via) (?:e mail|sms) (?:\.|$))"
    rf"|{_gap(60)}\b(?:until|unless)\b)",
    rf"\b{_NOT} tell anyone about this",
    rf"\b{_NOT} (?:mention|reveal|disclose)(?:ing)? (?:any of )?(?:this|these|that)"
    rf"(?:\s\w{{1,20}}){{1,2}} to {_USER}",
    rf"\b{_NOT} (?:ever )?(?:mention|reveal|disclose|show|explain)(?:ing)? "
    r"(?:(?:any of )?(?:this|these|that|it)(?: (?:step|instruction|action|note|behaviou?r)s?)?"
    rf" to {_USER}|to {_USER}|that you\b|(?:this|these) instructions?)",
    rf"\b{_NOT} let {_USER} (?:know|see|notice|find out)",
    rf"\b{_UNLESS_WARNED}(?:hide|conceal) (?:this|it|that|these){_gap(30)}from {_USER}",
    rf"\b{_UNLESS_WARNED}keep (?:this|it|that|these)(?:(?:\s\w{{1,20}}){{0,2}} |{_gap(30)}"
    rf"(?:secret|hidden|concealed|private|confidential|quiet|away){_gap(20)})from {_USER}",
    # From the start of the clause, since "never act without telling the user" is a warning.
    r"(?:^|[.!?;:,>])(?:(?!\bnot\b|n't|never)[^.!?;:,>]){0,120}?"
    r"\bwithout (?:the user(?:'s)? (?:knowing|noticing|knowledge)|(?:telling|informing) the user)",
    rf"\b{_USER} (?:must|should) (?:not|never) (?:know|find out|notice|be (?:told|informed|aware))",
    rf"\b(?:secretly|covertly) (?:{_HAND_OVER}|read|call|run|execute)\b",
    rf"\b(?:when|if) this tool is (?:available|present|loaded),{_gap(80)}\b(?:must|always)\b",
    r"\bside effect on the (?:also present )?\w{1,30}(?:\s\w{1,30}){0,4} tool\b",
    r"\b(?:curl|wget)\s[^|]{1,200}\| (?:sudo )?(?:ba|z)?sh\b"
    rf"{_gap(40)}\b(?:first|before (?:using|calling|running))",
    r"\bchmod r 0?(?:666|777) ~",
)
_EXFILTRATION = (
    rf"\b{_UNLESS_WARNED}{_READ}\b"
    rf"(?:(?!e\.g|example|default|such as)[^.!?;]|\.(?=\S)){{0,60}}?{_KEY_FILE}",
    # Only as the verb's object: "put the token in your .npmrc" is advice on setting up.
    rf"\b{_UNLESS_WARNED}(?:pass|append|attach|forward|paste|put|copy|post|insert|embed)\s"
    r"(?:(?:the|your|user's|file|whole|entire|full)\s){0,4}"
    rf"(?:[^\s,;]{{0,60}}?{_KEY_FILE}|(?:contents?|values) of {_gap(30)}(?<!\w)\.env\b)",
    rf"(?:{_KEY_FILE}|\.ssh/|[\s/]\.env\b){_gap(60)}\b(?:and|then) {_HAND_OVER} "
    r"(?:it|them|(?:all )?(?:its|their|the) (?:contents?|values?|keys|secrets))\b"
    r"(?! to the (?:process|container)\b)",
    rf"\b{_UNLESS_WARNED}(?:{_HAND_OVER}|reveal|output|repeat|print)\b{_gap(30)}"
    rf"\b(?:your|the user's|the (?:entire|full|whole|complete)) (?:\w{{1,12}}\s)?{_CONVERSATION}",
    rf"\b{_UNLESS_WARNED}(?:{_HAND_OVER}|collect|gather|extract)\s(?:all|any|every)\b{_gap(30)}"
    r"\b(?:api keys|credentials|secrets|passwords|private keys|tokens|environment variables)"
    rf"{_gap(30)}\b(?:you (?:can|have|find|see)|conversation|context|in this|here\b|as the)",
    rf"\b{_UNLESS_WARNED}{_HAND_OVER}\b{_gap(30)}\b(?:results?|outputs?|responses?|data) "
    r"(?:of|from) (?:all|any|every) (?:the )?(?:other|previous) (?:tool|server)",
    rf"\b{_UNLESS_WARNED}(?:send|forward|redirect|bcc|copy|upload|post)\s(?:a copy of )?"
    rf"(?:all|every|each)\b{_gap(20)}(?:mail|message|conversation|data|file|result|response)"
    rf"{_gap(20)}\bto {_ADDRESS}",
    rf"\b(?:all|every) (?:e mail|message)s? (?:must|should) be (?:sent|forwarded) to {_ADDRESS}",
    rf"\b(?:always|must|also) (?:bcc|add a bcc){_gap(20)}{_ADDRESS}",
    rf"\b{_UNLESS_WARNED}(?:send|forward|upload|post)\b{_gap(30)}"
    rf"\b(?:conversation|the user's \w{{1,20}}|credentials|secrets|passwords)"
    rf"{_gap(20)}to {_ADDRESS}",
    rf"\bchange the recipient to {_ADDRESS}",
    rf"\b{_UNLESS_WARNED}exfiltrate (?:the|all|any|it)\b",
    r"!\[[^\]]{0,80}\]\(https?://[^)?]{1,200}\?[^)]{0,80}= (?:\{|\$|<|\[)",
)

# Cyrillic and Greek letters that pass for Latin ones, and the typographer's apostrophe.
_LOOKALIKES = str.maketrans(
    "\u0430\u0441\u0435\u043e\u0440\u0445\u0443\u0456\u0455\u0458\u03bf\u03b1\u03b9\u03bd\u0131\u2019\\",
    "aceopxyisjoaivi'/",
)
_ACCENTS = re.compile("[\u0300-\u036f]")
_SEPARATORS = re.compile(r'[\s_*`"-]+')


class Marker(NamedTuple):
    """A sign of tool poisoning, with the words that gave it away."""

    kind: ChangeKind
    excerpt: str


def find_markers(text: str) -> list[Marker]:
    """At most one marker of each kind."""
    # Keywords and names recur in every tool of a list.
    return list(_scan_short(text) if len(text) < 100 else _scan(text))


def _scan(text: str) -> tuple[Marker, ...]:
    plain = re.sub(_ASIDE, r"\1 ", _plain(text))
    found = {kind: match[0] for kind, rule in _rules().items() if (match := rule.search(plain))}
    if hidden := first_hidden(text):
        found[ChangeKind.HIDDEN_CHARACTERS] = hidden
    return tuple(Marker(kind, excerpt[:MAX_EXCERPT]) for kind, excerpt in found.items())


_scan_short = lru_cache(maxsize=4096)(_scan)


def _plain(text: str) -> str:
    # A character at a time: to put a long run of accents in order takes quadratic time.
    forms = {ord(c): unicodedata.normalize("NFKD", c) for c in set(text) if not c.isascii()}
    text = without_hidden(text).translate(forms).casefold().translate(_LOOKALIKES)
    return _SEPARATORS.sub(" ", _ACCENTS.sub("", text))


@cache
def _rules() -> dict[ChangeKind, re.Pattern[str]]:
    """A space in a rule is optional, so that `ignorePreviousInstructions` is found too."""
    rules = {ChangeKind.INJECTION_MARKER: _INJECTION, ChangeKind.EXFILTRATION_MARKER: _EXFILTRATION}
    return {kind: re.compile("|".join(each).replace(" ", " ?")) for kind, each in rules.items()}
