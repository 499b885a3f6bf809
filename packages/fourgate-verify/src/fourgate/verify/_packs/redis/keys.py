"""Reading Redis, and what every write to a key has in common: its time to live."""

import math
import time
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, NamedTuple

from pydantic import AliasChoices, Field
from redis import Redis, RedisCluster, exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from fourgate.core import Failed, Outcome, Passed, Reason
from fourgate.core.readbacks import Doubt, LastingDoubt, Mismatch, Resource
from fourgate.verify._checks.threads import in_thread
from fourgate.verify._packs.redis.watches import KeyWatch, Watcher
from fourgate.verify._packs.stores import Reply, Write, verdict_on, verdict_on_removal

# Redis rounds to milliseconds, and its clock may run a little faster than this machine's.
CLOCK_SLACK = 0.02
_GONE, _FOREVER = -2, -1  # as PTTL says them


class RedisStore:
    """A pool of connections. No command that writes is sent on it."""

    def __init__(self, options: dict[str, Any], seconds: float) -> None:
        common = {"socket_timeout": seconds, "socket_connect_timeout": seconds, "protocol": 2}
        # One more try replaces a pooled connection that Redis has closed as idle.
        options = {**options, **common, "retry": Retry(NoBackoff(), 1)}
        if options.pop("cluster_mode", False):
            del options["db"]
            self._connect: Any = partial(RedisCluster, **options)
        else:
            self._connect = partial(Redis, **options)

    @cached_property
    def _client(self) -> Any:
        return self._connect()

    @cached_property
    def _watcher(self) -> Watcher:
        return Watcher(self._client)

    @contextmanager
    def reading(self) -> Iterator["Keys"]:
        try:
            yield Keys(self._client, self._watcher)
        except (exceptions.AuthenticationError, exceptions.NoPermissionError):
            raise LastingDoubt(Reason.READBACK_UNAUTHORIZED) from None
        except exceptions.TimeoutError:
            raise Doubt(Reason.READBACK_TIMEOUT) from None
        except (exceptions.ConnectionError, exceptions.RedisClusterException):
            raise Doubt(Reason.READBACK_UNREACHABLE) from None
        except exceptions.RedisError:
            raise LastingDoubt(Reason.READBACK_QUERY_FAILED) from None
        except UnicodeError:
            raise LastingDoubt(Reason.READBACK_SELECTOR_INVALID) from None

    async def aclose(self) -> None:
        if "_client" in vars(self):
            await in_thread(self._watcher.close)
            await in_thread(self._client.close)


class Keys:
    """Commands that read. A key of another type holds nothing of the kind that is asked for."""

    def __init__(self, client: Any, watcher: Watcher) -> None:
        self._client, self._watcher = client, watcher

    def ask(self, *words: str | int, missing: tuple[str, ...] = (), **parsing: bool) -> Any:
        """The answer, or None if it is an error with one of the `missing` phrases in it."""
        try:
            return self._client.execute_command(*words, **parsing)
        except exceptions.NoPermissionError:
            raise
        except exceptions.ResponseError as error:
            if any(phrase in str(error).lower() for phrase in ("wrongtype", *missing)):
                return None
            raise

    def watch(self, names: Sequence[str]) -> KeyWatch:
        return KeyWatch(self._watcher, names)

    def statistics(self) -> dict[str, Any] | None:
        """How often each command has run and how many clients wait, if Redis will say."""
        if isinstance(self._client, RedisCluster):
            return None
        try:
            return {**self._client.info("commandstats"), **self._client.info("clients")}
        except exceptions.ResponseError:
            return None


class Sighting(NamedTuple):
    """The part of a key that a call writes, as it was seen between two moments."""

    held: Any
    milliseconds_left: int
    began: float
    ended: float
    watch: KeyWatch | None = None  # only the sighting before the call has one

    @property
    def exists(self) -> bool:
        return self.milliseconds_left != _GONE

    @property
    def lives_forever(self) -> bool:
        return self.milliseconds_left == _FOREVER

    @property
    def earliest_expiry(self) -> float:
        left = self.milliseconds_left
        return math.inf if left < 0 else self.began + left / 1000 - CLOCK_SLACK


class KeyWrite(Write[Keys, Sighting]):
    """A write to one key. A subclass says what to look at, and what that should be afterwards."""

    name: str = Field(validation_alias=AliasChoices("name", "key"))

    @property
    def lifetime(self) -> int | None:
        """The seconds that the call gives the key to live, if it does. Up to 0 deletes the key."""
        return None

    @property
    def names(self) -> list[str]:
        """The keys that the call writes."""
        return [self.name]

    @property
    def changes(self) -> int:
        """How many changes Redis counts for the call. A time to live is a command of its own."""
        return 1 + (self.lifetime is not None)

    @abstractmethod
    def look(self, keys: Keys) -> Any: ...

    @abstractmethod
    def compare(self, keys: Keys, before: Sighting, after: Sighting, reply: Reply) -> Outcome: ...

    def record(self) -> Resource:
        return (self.name,)

    def before(self, reader: Keys) -> Sighting:
        watch = reader.watch(self.names)
        return self._sight(reader)._replace(watch=watch)

    def judge(self, reader: Keys, before: Sighting, reply: Reply) -> Outcome:
        after = self._sight(reader)
        outcome = self._verdict(reader, before, after, reply)
        if (watch := before.watch) is None:
            return outcome
        was_written = watch.was_written
        if isinstance(outcome, Failed):
            if was_written is None:
                was_written = self.has_changed(before, self._sight(reader))
            if was_written and (watch.changes is None or watch.changes > self.changes):
                raise LastingDoubt(Reason.EFFECT_UNCLEAR, outcome.trace)  # another program wrote
        elif isinstance(outcome, Passed) and not self.has_changed(before, after):
            is_untouched = watch.changes == 0 if was_written is None else not was_written
            if is_untouched:
                raise LastingDoubt(Reason.ALREADY_SO)
        return outcome

    def has_changed(self, before: Sighting, after: Sighting) -> bool:
        """Whether the two differ by more than the time that has passed."""
        was, now = ((each.held, each.exists, each.lives_forever) for each in (before, after))
        return was != now or after.milliseconds_left > before.milliseconds_left

    def _sight(self, keys: Keys) -> Sighting:
        began = time.time()
        return Sighting(self.look(keys), keys.ask("PTTL", self.name), began, time.time())

    def _verdict(self, reader: Keys, before: Sighting, after: Sighting, reply: Reply) -> Outcome:
        expiry = before.earliest_expiry
        if self.lifetime is not None and self.lifetime <= 0:
            if not before.exists:  # a key that is made and deleted at once leaves nothing to see
                raise LastingDoubt(Reason.RECORD_EXPIRED)
            outcome = verdict_on_removal(was_there=True, is_there=after.exists)
        else:
            outcome = self.compare(reader, before, after, reply)
            if self.lifetime is not None:
                expiry = min(expiry, before.began + self.lifetime - CLOCK_SLACK)
                if isinstance(outcome, Passed):
                    outcome = _verdict_on_lifetime(self.lifetime, before, after)
        if time.time() >= expiry and (isinstance(outcome, Failed) or not after.exists):
            raise LastingDoubt(Reason.RECORD_EXPIRED)
        return outcome


def _verdict_on_lifetime(seconds: int, before: Sighting, after: Sighting) -> Outcome:
    """The countdown must have started during this call: one from an earlier call is further on."""
    left, least = after.milliseconds_left / 1000, seconds - (after.ended - before.began)
    is_fresh = after.milliseconds_left >= 0 and least - CLOCK_SLACK <= left <= seconds + CLOCK_SLACK
    return verdict_on([] if is_fresh else [Mismatch("time to live", seconds, left)])
