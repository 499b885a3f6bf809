"""Contracts: for each tool, which values to take from a call and how to read its write back."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from fourgate.core.documents import Json, JsonObject
from fourgate.core.errors import ConfigError
from fourgate.core.expectations import RecordReadback
from fourgate.core.paths import Gap
from fourgate.core.readbacks import MAX_DELAY_MS, Readback, VerifierCommand, load_readback
from fourgate.core.reasons import Reason
from fourgate.core.selectors import Selector
from fourgate.core.spec import Name, Spec, fault, load_document, nearest
from fourgate.core.verdicts import Doubt, Recovery


class Contract(Spec):
    """How to check one tool's writes."""

    extract: Annotated[dict[Name, Selector], Field(min_length=1)]
    record_id_field: Name | None = None
    readback: Readback | None = None
    verifier: VerifierCommand | None = None
    allowed_failure_reasons: list[Name] = []
    recovery: Recovery = "stop"

    _check: Readback | VerifierCommand = PrivateAttr()

    @model_validator(mode="after")
    def _resolve_the_check(self) -> Self:
        written = self.readback or self.verifier
        if not written or (self.readback and self.verifier):
            raise fault("", 'needs either "readback" or "verifier", and not both.')
        self._check, place = written, "readback" if self.readback else "verifier"
        if isinstance(written, VerifierCommand):
            place += ".command"
            self._check = _in_process(written, place)
            if "allowed_failure_reasons" not in self.model_fields_set:
                problem = "list the reasons that the verifier may give."
                raise fault("allowed_failure_reasons", problem)
        self._check_names(place)
        return self

    def _check_names(self, check_place: str) -> None:
        used = [("record_id_field", self.record_id_field)] if self.record_id_field else []
        if isinstance(check := self._check, RecordReadback):
            used += [(check_place, name) for name in sorted(check.fields)]
        for place, name in used:
            if name not in self.extract:
                raise fault(place, f'"{name}" is not extracted. {nearest(name, [*self.extract])}')

    @property
    def check(self) -> Readback | VerifierCommand:
        """What runs: the inline read-back, the one that `verify_http` is given, or the command."""
        return self._check

    @property
    def timeout_ms(self) -> int:
        return min(part.timeout_ms for part in self._parts())

    @property
    def credentials(self) -> set[str]:
        return {name for part in self._parts() for name in part.credentials}

    def _parts(self) -> list[Readback | VerifierCommand]:
        return [part for part in (self.check, self.readback, self.verifier) if part]

    def allows(self, failure_reason: str) -> bool:
        """A built-in read-back written inline has fixed reasons, and needs no list."""
        built_in = isinstance(self.readback, RecordReadback)
        return built_in or failure_reason in self.allowed_failure_reasons

    def values(self, arguments: Json, response: JsonObject) -> dict[str, Json]:
        """The extracted values of a successful call. Raises Doubt when there is no check to run."""
        result = response.get("result")
        if not isinstance(result, dict) or result.get("isError"):
            raise Doubt(Reason.NOT_SUCCESS_RESULT)
        found = {name: each.select(arguments, response) for name, each in self.extract.items()}
        values = {name: value for name, value in found.items() if not isinstance(value, Gap)}
        if any(values.get(name) in (None, "") for name in self._record_ids()):
            raise Doubt(Reason.SUCCESS_WITHOUT_RECORD_ID)
        if any(name not in values and not each.optional for name, each in self.extract.items()):
            raise Doubt(Reason.REQUIRED_FIELD_MISSING)
        return values

    def _record_ids(self) -> list[str]:
        if self.record_id_field:
            return [self.record_id_field]
        if isinstance(check := self.check, RecordReadback):
            return [name for name in check.locators if self.extract[name].source == "result"]
        names = [n for n, s in self.extract.items() if s.source == "result" and not s.optional]
        return [name for name in names if name.lower().endswith("id") or len(names) == 1]


def _in_process(verifier: VerifierCommand, place: str) -> Readback | VerifierCommand:
    try:
        file = verifier.readback_file
        return load_readback(file) if file else verifier
    except (ValueError, ConfigError) as error:
        raise fault(place, str(error)) from None


class Contracts(Spec):
    """runtime.json"""

    contract_version: Literal[1]
    tools: Annotated[dict[Name, Contract], Field(min_length=1)]

    @model_validator(mode="after")
    def _each_can_fail_in_time(self) -> Self:
        for tool, contract in self.tools.items():
            readback = contract.readback
            if not (contract.allowed_failure_reasons or isinstance(readback, RecordReadback)):
                raise fault(f"tools.{tool}.allowed_failure_reasons", "list at least one reason.")
            stated = readback and "timeout_ms" in readback.model_fields_set
            if stated and contract.timeout_ms > MAX_DELAY_MS:
                problem = f"a reply may be delayed by at most {MAX_DELAY_MS} ms."
                raise fault(f"tools.{tool}.readback.timeout_ms", problem)
        return self

    @property
    def credentials(self) -> set[str]:
        """Every variable that holds a read credential. The server must see none of them."""
        return {name for contract in self.tools.values() for name in contract.credentials}

    def for_call(self, tool: str, arguments: Json) -> Contract | None:
        """The contract that protects this call, if one does."""
        return self.tools.get(tool)


def load_contracts(path: Path | str) -> Contracts:
    return load_document(Path(path), Contracts)
