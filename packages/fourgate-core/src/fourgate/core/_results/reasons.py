"""Why a verdict is what it is: each reason code, what it means and what to do about it."""

from enum import StrEnum


class Reason(StrEnum):
    meaning: str
    advice: str

    def __new__(cls, code: str, meaning: str = "", advice: str = "") -> "Reason":
        reason = str.__new__(cls, code)
        reason._value_, reason.meaning, reason.advice = code, meaning, advice
        return reason

    @property
    def is_doubt(self) -> bool:
        """Whether this reason goes with UNKNOWN."""
        return self not in _FINDINGS

    POSTCONDITION_SATISFIED = (
        "postcondition_satisfied",
        "The system of record shows the write.",
        "Nothing.",
    )

    RECORD_MISSING = (
        "record_missing",
        "The tool reported success, but the read did not find the record.",
        "Treat the write as lost, and look at the server's logs and permissions.",
    )
    FIELD_MISMATCH = (
        "field_mismatch",
        "A field that was read back differs from what was sent.",
        "Correct the record rather than repeat the write. If the system rewrites that field by "
        "design, change its match in the contract.",
    )
    COLLATERAL_CHANGE = (
        "collateral_change",
        "A field that the call should have left alone has changed or vanished.",
        "Restore it. The tool may replace the whole record where it seems to update a part.",
    )
    RECORD_PRESENT = (
        "record_present",
        "The tool reported a delete, but the record is still there.",
        "Check the record's id and the server's permissions.",
    )
    NOTHING_TO_CHANGE = (
        "nothing_to_change",
        "The tool reported a change to something that was not there before the call.",
        "Check the name or id, including its letter case.",
    )
    STATE_UNCHANGED = (
        "state_unchanged",
        "The tool reported success, but the system is exactly as it was before the call.",
        "Treat the write as lost. The server may have skipped it, or not saved it.",
    )
    ROLLBACK_IGNORED = (
        "rollback_ignored",
        "The tool reported a rollback, but what was written since BEGIN is still there.",
        "Undo those writes by hand. This server commits each call, so send a whole transaction in "
        "one call.",
    )
    ERROR_AS_SUCCESS = (
        "error_as_success",
        "The tool reported success, but its reply is an error.",
        "Read the reply: it usually names a credential, a permission or a constraint.",
    )

    NOT_SUCCESS_RESULT = (
        "not_success_result",
        "The server answered with an error, so there was no success to check.",
        "Nothing: the agent saw the error.",
    )
    SUCCESS_WITHOUT_RECORD_ID = (
        "success_without_record_id",
        "The tool reported success but gave no id to look up.",
        "Look at the reply: it may be an error in disguise, or the id's selector may be wrong.",
    )
    REQUIRED_FIELD_MISSING = (
        "required_field_missing",
        "A selector found nothing in the call, or something of another shape than its path.",
        'Correct the path that unclear_fields names, or mark it "optional": true.',
    )
    SELECTOR_TIMEOUT = (
        "selector_timeout",
        "A selector or a condition took too long to search a text.",
        "Simplify its pattern.",
    )
    NOTHING_TO_COMPARE = (
        "nothing_to_compare",
        "The record exists, but the call set none of the fields that the contract compares.",
        "Add the fields that such calls set to the contract.",
    )
    STATE_BEFORE_UNKNOWN = (
        "state_before_unknown",
        "The contract needs the state before the call, and that was not read.",
        "Call read_before first, and pass its result to check.",
    )
    VALUE_REWRITTEN = (
        "value_rewritten",
        "A field differs from what was sent only as the system's own rewriting would explain.",
        'Give the field in unclear_fields a match that decides: "words" for markup or entities, '
        '"number" for a decimal, "json" for JSON in a text, "instant" with "zone" for a time.',
    )
    CHANGE_NOT_PROMISED = (
        "change_not_promised",
        "A field differs from what was sent, but the system may set such a value aside by design, "
        "as it does an empty text or a suggestion.",
        "Look at the field that unclear_fields names.",
    )
    RECORD_ID_REUSED = (
        "record_id_reused",
        "The reply gave the id that an earlier call with other arguments got, and no compared "
        "value tells the two apart.",
        "Look for the second record, and compare the arguments that differ in the contract.",
    )
    ALREADY_REMOVED = (
        "already_removed",
        "What the call was to remove had gone, and an earlier call of the session may be why.",
        "Nothing, if that call was meant to remove it too.",
    )
    ABSENT_BEFORE = (
        "absent_before",
        "The record was not found before the delete either, so its absence shows nothing.",
        'Check the id, and the address in the contract. With "before": {}, this is a FAIL.',
    )
    WRITE_QUEUED = (
        "write_queued",
        "The reply says that the write is queued, and it did not show before the check ended.",
        'Look for the record later. To read for longer, give the contract "settle_ms".',
    )
    EDIT_UNCLEAR = (
        "edit_unclear",
        "The old text did not match exactly, so what the edit should leave cannot be worked out.",
        "Look at the text.",
    )
    EFFECT_UNCLEAR = (
        "effect_unclear",
        "What the call should leave cannot be worked out, or another program wrote there too.",
        "Look at the record.",
    )
    NO_CHANGE_EXPECTED = (
        "no_change_expected",
        "The SQL had nothing to change, so the database cannot show whether it ran.",
        "Nothing, unless it was meant to change something.",
    )
    TRANSACTION_OPEN = (
        "transaction_open",
        "The write is in a transaction that has not been committed, so it cannot be seen yet.",
        "Look at the verdict on the COMMIT.",
    )
    TEMPORARY_TABLE = (
        "temporary_table",
        "The SQL names a table for which the server was asked to make a temporary one, or a "
        "temporary trigger. Only its own connection sees those.",
        "Give temporary tables names of their own.",
    )
    NOTHING_WRITTEN = (
        "nothing_written",
        "The reply says that nothing matched, and the system of record agrees.",
        "Nothing: the agent saw the reply.",
    )
    RECORD_EXPIRED = (
        "record_expired",
        "The system may have removed the record by itself, because its time to live ran out.",
        "Nothing, if the record was meant to be so short-lived.",
    )
    STORE_UNCERTAIN = (
        "store_uncertain",
        "It is not certain which database or file the server used: it runs in a container or "
        "behind a script, or the call chose another connection.",
        "Give the pack an address of its own, as `fourgate packs NAME` says.",
    )
    ALREADY_SO = (
        "already_so",
        "The read showed the same before the call, so it cannot tell whether the call did "
        "anything.",
        "Nothing, unless the call should have added a second copy.",
    )
    WRITE_NOT_SHOWN = (
        "write_not_shown",
        "A learned read shows neither the whole write nor that it was lost.",
        "Look at the record. If this is frequent, give the tool a contract.",
    )
    CALL_UNFAMILIAR = (
        "call_unfamiliar",
        "A learned read does not show the write, but the call has an argument, a choice or a kind "
        "of value that the read has never been seen to cope with.",
        "Look at the record. Such calls become familiar once one of them passes.",
    )
    CALLS_OVERLAPPED = (
        "calls_overlapped",
        "Other calls wrote the same resource meanwhile, so this one's effect is unclear.",
        "Use enforce, which sends such calls one at a time.",
    )
    CALL_CANCELLED = (
        "call_cancelled",
        "The client cancelled the call and no result came.",
        "Look for the record: the write may have happened.",
    )
    CALL_UNFINISHED = (
        "call_unfinished",
        "The server asked for more input or started a task, and no final result was fetched.",
        "Look for the record: the write may have happened.",
    )
    NO_RESPONSE = (
        "no_response",
        "The server stopped, or the session ended, before the call was answered.",
        "Look for the record, and at the server's logs.",
    )
    REMOTE_REFUSED = (
        "remote_refused",
        "The remote server could not be reached, or turned the call away without running it.",
        "Mend the cause that the error names, such as a credential, and call again.",
    )
    REMOTE_FAILED = (
        "remote_failed",
        "The remote server failed, or the connection broke, after the call was sent.",
        "Look for the record: the write may have happened.",
    )
    RESPONSE_UNREADABLE = (
        "response_unreadable",
        "The reply was too large or too deeply nested to read.",
        "Look for the record, and make the tool return less.",
    )
    REQUEST_ID_REUSED = (
        "request_id_reused",
        "The client had two requests open under one id, so their replies cannot be told apart.",
        "Mend the client.",
    )
    GUARD_STOPPED = (
        "guard_stopped",
        "Fourgate was told to stop before the check was done.",
        "Look for the record: the write may have happened.",
    )

    CREDENTIAL_MISSING = (
        "credential_missing",
        "The read credential's variable is unset, empty or unusable.",
        "Set it in the environment that starts Fourgate. Some clients pass on only the variables "
        "that their config names.",
    )
    READBACK_SELECTOR_INVALID = (
        "readback_selector_invalid",
        "An extracted value cannot safely name a record.",
        "Check that the selector picks one id, as text or a number.",
    )
    READBACK_UNAUTHORIZED = (
        "readback_unauthorized",
        "The system of record refused the read credential (401 or 403).",
        "Renew the credential, or give it read access.",
    )
    CONTAINER_NOT_VISIBLE = (
        "container_not_visible",
        "The record was not found, but the read credential may not see the place where it belongs.",
        "Give the credential access to that repository or page. Only its author sees a pending "
        "review.",
    )
    READBACK_RATE_LIMITED = (
        "readback_rate_limited",
        "The system of record is limiting requests.",
        "Lower the number of attempts, or raise the credential's quota.",
    )
    READBACK_SERVER_ERROR = (
        "readback_server_error",
        "The system of record failed (5xx).",
        "Check its health.",
    )
    READBACK_TIMEOUT = (
        "readback_timeout",
        "The system of record did not answer in time.",
        "Check its latency, and the contract's timeout_ms.",
    )
    READBACK_UNREACHABLE = (
        "readback_unreachable",
        "No connection could be made to the system of record, or its file or folder is not there.",
        "Check its address or path, its certificate, the network and any proxy.",
    )
    READBACK_ERROR = (
        "readback_error",
        "The connection broke, or the answer was not JSON.",
        "Check that the address is the API and not a web page.",
    )
    READBACK_TOO_LARGE = (
        "readback_too_large",
        "The system of record's answer is too large or too deeply nested.",
        "Read from an address that returns less.",
    )
    READBACK_UNCONFIRMED = (
        "readback_unconfirmed",
        "The answer shows neither the record nor that it is absent.",
        "If this status means absent, list it in missing_statuses. Redirects are not followed.",
    )
    READBACK_SHAPE_INVALID = (
        "readback_shape_invalid",
        "The record lacks a path that the contract compares.",
        "Correct the path that unclear_fields names, in expected_fields, records or where.",
    )
    READBACK_INCOMPLETE = (
        "readback_incomplete",
        "The answer is cut short, unfinished or one page of several, so it proves no absence.",
        "Read the one record by its id, or narrow the search.",
    )
    READBACK_OUTSIDE_ROOTS = (
        "readback_outside_roots",
        "The file is not below a folder that may be read.",
        "Add its folder to roots.",
    )
    READBACK_QUERY_FAILED = (
        "readback_query_failed",
        "The database refused the query: it is not one valid statement of a kind that is allowed.",
        "Run it by hand to see why.",
    )
    READBACK_TOOL_FAILED = (
        "readback_tool_failed",
        "The server's read tool gave an error, is held by the gate, or cannot be reached.",
        "If this error means absent, put its wording in missing_text.",
    )

    VERIFIER_UNSURE = (
        "verifier_unsure",
        "The verifier command answered that it cannot tell.",
        "Run it by hand to see why.",
    )
    VERIFIER_ERROR = (
        "verifier_error",
        "The verifier command could not start, or exited with an error.",
        "Run it by hand to see why.",
    )
    VERIFIER_TIMEOUT = (
        "verifier_timeout",
        "The verifier command did not finish in time.",
        "Make it faster, or use a built-in read-back.",
    )
    VERIFIER_MALFORMED = (
        "verifier_malformed",
        "The verifier's answer is not in the protocol, or gives a reason that is not allowed.",
        "Mend its output, or add the reason to allowed_failure_reasons.",
    )
    INTERNAL_ERROR = (
        "internal_error",
        "Fourgate itself failed during the check.",
        "Report it, with the line that Fourgate wrote to stderr.",
    )


_FINDINGS = {
    Reason.POSTCONDITION_SATISFIED,
    Reason.RECORD_MISSING,
    Reason.FIELD_MISMATCH,
    Reason.COLLATERAL_CHANGE,
    Reason.RECORD_PRESENT,
    Reason.NOTHING_TO_CHANGE,
    Reason.STATE_UNCHANGED,
    Reason.ROLLBACK_IGNORED,
    Reason.ERROR_AS_SUCCESS,
}
