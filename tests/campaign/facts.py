"""What really happened in a round, from the files of its servers and the logs of its guards."""

import json
import signal
from collections import Counter, defaultdict
from contextlib import suppress

from campaign.client import Attempt, members


class ServerSide:
    """What one guard's server heard and said."""

    def __init__(self, played, client):
        self.heard, self.said = (
            [member for line in played.lines(f"{client.name}.{name}") for member in members(line)]
            for name in ("heard", "said")
        )
        self.replies = {m["id"]: data for m, data in self.said if "method" not in m}
        self.reached = Counter(m["id"] for m, _ in self.heard if m.get("method") == "tools/call")


class Facts:
    """The ground truth of a round, arranged by attempt."""

    def __init__(self, played):
        self.round, self.plan, self.person = played, played.plan, played.person
        self.servers = {client: ServerSide(played, client) for client in played.clients}
        self.attempts = [each for client in played.clients for each in client.attempts.values()]
        by_id = {str(attempt.id): attempt for attempt in self.attempts}
        self.writes = defaultdict(list)  # for each record, in order: who wrote which value
        for line in played.lines("writes"):
            request_id, key, value = line.decode().split(" ", 2)
            self.writes[key].append((by_id.get(request_id), value))
        self.on_record = defaultdict(list)
        for attempt in self.attempts:
            if attempt.call.tool != "get_record":
                self.on_record[attempt.call.key].append(attempt)
        self.logs = b"\n".join([played.rig.log.read_bytes(), *(c.stderr for c in played.clients)])
        self.records, self.hints = defaultdict(list), Counter()
        for line in self.logs.splitlines():
            with suppress(ValueError):  # a warning, or the line that a full disk cut
                record = json.loads(line.removeprefix(b"[FOURGATE_OUTCOME]").decode())
                if "status" in record:
                    self.records[int(record["call_id"])].append(record)
                elif "hint" in record:
                    self.hints[record["hint"]] += 1
        self.is_orderly = all(c.is_orderly and not c.signals for c in played.clients)

    def reached(self, attempt):
        return self.servers[attempt.client].reached[attempt.id]

    def records_of(self, attempt):
        return self.records.get(attempt.number, ())

    def is_stored(self, call):
        """Whether the store has ever held the call's value."""
        return any(value == call.value for _, value in self.writes.get(call.key, ()))

    @staticmethod
    def was_killed(client):
        return signal.SIGKILL in client.signals

    def describe(self, culprit):
        if not isinstance(culprit, Attempt):
            return str(culprit)[:300]
        verdicts = [f"{each['status']} {each['reason_code']}" for each in self.records_of(culprit)]
        seen = {
            "request": f"{culprit.id} of {culprit.client.name}",
            "reached": self.reached(culprit),
            "records": verdicts,
            "reply": culprit.notice_kind or [data[:150] for _, data in culprit.replies],
        }
        earlier = f" after {self.describe(culprit.earlier)}" if culprit.earlier else culprit.call
        return f"{seen} {earlier}"

    def tally(self):
        plan, played = self.plan, self.round
        handled = [each for each in self.attempts if each.replies or self.reached(each)]
        tally = Counter(played.happened) + self.person.tally
        tally.update({"calls": len(handled), "rounds": 1, "guards": len(played.clients)})
        for name in (plan.scenario, plan.mode, f"posture {plan.posture}"):
            tally[f"rounds: {name}"] += 1
        for attempt in handled:
            tally[f"calls: {attempt.call.tool}"] += 1
            tally["calls: cancelled"] += attempt.cancelled
            tally["calls: repeating an earlier one"] += attempt.earlier is not None
            if attempt.call.trouble != "none":
                tally[f"trouble: {attempt.call.trouble}"] += 1
            if attempt.notice:
                tally[f"notice: {attempt.notice_kind}"] += 1
            for record in self.records_of(attempt):
                status = record["status"].upper()
                tally.update([status, f"{status}: {record['reason_code']}"])
                tally[f"{status}: by a learned check"] += record.get("evidence") == "learned"
        tally["notice: none, a retry got the first result"] = self.hints["retry_answered"]
        if played.hosted:
            tally["tokens refreshed"] = played.hosted.issuer.grants.count("refresh_token")
        return +tally
