"""From forecasts to a verdict, given what earlier calls did and whether a transaction is open."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from threading import Lock
from weakref import WeakSet

from fourgate.core import Failed, Outcome, Passed, Reason
from fourgate.core.readbacks import LastingDoubt
from fourgate.verify._packs.sql.cascades import EarlierChanges
from fourgate.verify._packs.sql.database import Database
from fourgate.verify._packs.sql.definitions import Definition
from fourgate.verify._packs.sql.effects import Forecast, Found, Lookup
from fourgate.verify._packs.sql.forecast import forecast_all
from fourgate.verify._packs.sql.script import Control, parse_script
from fourgate.verify._packs.sql.statements import Change, Insert, Other, Write
from fourgate.verify._packs.sql.tokens import Dialect, Sql, unclear

MAX_STATEMENTS = 200
# The calls of an open transaction that are remembered for its COMMIT or ROLLBACK.
MAX_REMEMBERED = 50


@dataclass(eq=False)
class Plan:
    """What one call should do. It is made before the call is sent, and checked after it."""

    writes: list[Write] = field(default_factory=list)  # without those that the call rolls back
    forecasts: list[Forecast] = field(default_factory=list)
    last_commit: object = None
    transaction: list["Plan"] | None = None  # the calls of the one that stays open after this call
    commits: Sequence["Plan"] = ()  # the earlier calls whose transaction this one commits
    rolls_back: Sequence["Plan"] = ()
    contested: bool = False  # another call that was under way may write the same rows
    is_confirmed: bool = False  # its effects were found
    earlier: EarlierChanges = field(default_factory=EarlierChanges)
    may_mean_temporary: bool = False  # it has a name that may stand for a table that we cannot see

    @property
    def lookups(self) -> list[Lookup]:
        return [lookup for forecast in self.forecasts for lookup in forecast.lookups]


class Session:
    """What one guarded server has been asked to do to its database so far."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._transaction: list[Plan] | None = None
        self._commits_every_call = False  # so a BEGIN in an earlier call means nothing
        self._has_own_settings = False  # such as a search path or a time zone that we lack
        self._changes = EarlierChanges()
        self._temporary: set[str] = set()
        self._under_way: WeakSet[Plan] = WeakSet()

    async def aclose(self) -> None:
        """There is nothing to close, but the verifier keeps a session as it keeps a connection."""

    def plan(self, text: str, dialect: Dialect) -> Plan:
        """Follow the statements through their transactions. This reads nothing."""
        plan, statements = Plan(), parse_script(text, dialect)
        with self._lock:
            earlier, committed = self._transaction or [], 0
            for statement in statements:
                if statement is Control.BEGIN:
                    self._transaction = self._transaction or []
                elif statement is Control.SETTING:
                    self._has_own_settings = True
                elif statement is Control.COMMIT:
                    plan.commits, committed = plan.commits or earlier, len(plan.writes)
                    earlier, self._transaction = [], None
                elif statement is Control.ROLLBACK:
                    plan.rolls_back = plan.rolls_back or earlier
                    del plan.writes[committed:]
                    earlier, self._transaction = [], None
                else:
                    plan.writes.append(statement)
            plan.transaction = self._transaction
            plan.earlier, self._changes = self._changes, self._changes.plus(plan.writes)
            self._follow_temporary(plan, text, dialect)
        return plan

    def _follow_temporary(self, plan: Plan, text: str, dialect: Dialect) -> None:
        others = (write for write in plan.writes if isinstance(write, Other))
        self._temporary |= {write.temporary for write in others if write.temporary}
        if self._temporary and Sql.of(text, dialect).mentions(self._temporary):
            plan.may_mean_temporary = True
            for write in plan.writes:
                if isinstance(write, Definition) and write.target.name in self._temporary:
                    renamed = (each for each in write.entries if each.kind == "table")
                    self._temporary |= {each.name for each in renamed if each.name}

    def forecast(self, db: Database, plan: Plan) -> Outcome:
        """Complete the plan. A FAIL says that the call's one statement matches no row."""
        if len(plan.writes) > MAX_STATEMENTS:
            raise LastingDoubt(Reason.READBACK_TOO_LARGE)
        plan.last_commit = db.last_commit()
        plan.forecasts = forecast_all(db, plan.writes)
        with self._lock:
            for other in self._under_way:
                if any(a.may_share_rows_with(b) for a in plan.lookups for b in other.lookups):
                    plan.contested = other.contested = True
            self._under_way.add(plan)
        if plan.contested or self._may_divert(plan.forecasts):
            db.let_next_commit_show()
        match plan.writes, plan.forecasts:
            case [Change() as change], [Forecast(matches_nothing=True)]:
                if self._sees_what_the_server_sees(db, plan, change):
                    return Failed(Reason.RECORD_MISSING)
        return Passed()

    def remember_unclear(self, plan: Plan) -> None:
        """A call could not be forecast, so neither can the COMMIT of its transaction."""
        plan.writes, plan.forecasts = [Other(may_undo=True)], [Forecast([], is_partial=True)]
        self._remember(plan)

    def judge(self, db: Database, plan: Plan, *, overlapped: bool) -> Outcome:
        """The verdict, from the database as it is after the call. Raises Doubt."""
        self._remember(plan)
        if any(Found.MADE in _look(db, call.forecasts) for call in plan.rolls_back):
            return Failed(Reason.ROLLBACK_IGNORED)
        calls = [*(call for call in plan.commits if not call.is_confirmed), plan]
        writes = [write for call in calls for write in call.writes]
        forecasts = [forecast for call in calls for forecast in call.forecasts]
        found = _look(db, forecasts)
        if found == {Found.MADE}:
            self._note_made(plan)
            if overlapped and plan.contested:
                raise LastingDoubt(Reason.CALLS_OVERLAPPED)
            if not _covers_every_statement(writes, forecasts) or len(plan.commits) > MAX_REMEMBERED:
                raise unclear()
            return Passed()
        if any(call.may_mean_temporary for call in calls):
            raise LastingDoubt(Reason.TEMPORARY_TABLE)
        if not found:
            raise LastingDoubt(Reason.NO_CHANGE_EXPECTED)
        if found == {Found.NOT_MADE}:
            if self._may_be_uncommitted(plan):
                raise LastingDoubt(Reason.TRANSACTION_OPEN)
            # If something was written, it may explain this, unless the same forecast still holds.
            is_direct = not (overlapped or self._may_divert(forecasts))
            if _must_write(writes, forecasts) and (
                db.last_commit() == plan.last_commit
                or (is_direct and forecast_all(db, writes) == forecasts)
            ):
                return Failed(Reason.STATE_UNCHANGED)
        raise LastingDoubt(Reason.CALLS_OVERLAPPED if overlapped else Reason.EFFECT_UNCLEAR)

    def _may_divert(self, forecasts: Sequence[Forecast]) -> bool:
        return self._has_own_settings or any(forecast.may_divert for forecast in forecasts)

    def _may_be_uncommitted(self, plan: Plan) -> bool:
        return plan.transaction is not None and not self._commits_every_call

    def _sees_what_the_server_sees(self, db: Database, plan: Plan, change: Change) -> bool:
        table = db.table(change.target.name)
        if not table or table.may_be_another or self._has_own_settings:
            return False
        if plan.may_mean_temporary or plan.commits or self._may_be_uncommitted(plan):
            return False
        return not plan.earlier.explain(db, change)

    def _remember(self, plan: Plan) -> None:
        calls = plan.transaction
        if calls is not None and plan.writes and plan not in calls and len(calls) <= MAX_REMEMBERED:
            calls.append(plan)

    def _note_made(self, plan: Plan) -> None:
        plan.is_confirmed = True
        self._commits_every_call |= plan.transaction is not None and not plan.commits


def _look(db: Database, forecasts: Sequence[Forecast]) -> set[Found]:
    return {effect.look(db) for forecast in forecasts for effect in forecast.effects}


def _is_delete(write: Write) -> bool:
    return isinstance(write, Change) and not write.assignments


def _must_write(writes: Sequence[Write], forecasts: Sequence[Forecast]) -> bool:
    """Whether the statements cannot rightly leave all as it was."""
    if any(isinstance(write, Other) and write.may_undo for write in writes):
        return False
    return any(forecast.effects and not forecast.may_do_nothing for forecast in forecasts)


def _covers_every_statement(writes: Sequence[Write], forecasts: Sequence[Forecast]) -> bool:
    """Whether finding all the effects shows that every statement did its work."""
    for write, forecast in zip(writes, forecasts, strict=True):
        is_update = isinstance(write, Change) and write.assignments
        if forecast.is_partial or (is_update and forecast.matches_nothing):
            return False
    # Two statements that write one row would both be taken for made if only one was. That cannot
    # happen with a DELETE and a plain INSERT, since one only removes rows and the other only adds.
    return not any(
        a.may_share_rows_with(b)
        for (one, first), (other, second) in combinations(zip(writes, forecasts, strict=True), 2)
        if not (_is_delete(one) and isinstance(other, Insert) and not other.conflicts)
        for a in first.lookups
        for b in second.lookups
    )
