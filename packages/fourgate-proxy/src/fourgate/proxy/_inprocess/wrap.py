"""`wrap()`: both gates on a client of the official SDK, with no process in between."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from fourgate.core import ConfigError, Contracts, Mode, load_contracts
from fourgate.core.drift import Posture
from fourgate.proxy._inprocess.sdk_names import require_sdk_names
from fourgate.proxy._runtime.log import LogWriter
from fourgate.proxy._settings import Settings, label_fault, notify_fault
from fourgate.proxy.pins import PinStore, Warden

if TYPE_CHECKING:
    from fourgate.proxy._inprocess.sdk_hooks import Hooks

S = TypeVar("S")


def wrap(
    session: S,
    *,
    server: str,
    posture: Posture | str = Posture.GUARD,
    contracts: Contracts | Path | str | None = None,
    learn: bool = False,
    mode: Mode = "shadow",
    log: Path | str | None = None,
    pins: Path | str | None = None,
    frozen: bool = False,
    otel: bool = False,
    evidence: bool = False,
    notify: str | Sequence[str] = (),
) -> S:
    """Put a `ClientSession` or a `Client` behind both gates, and return it.

    The options are those of `fourgate guard`. The object itself is changed, so that no reference to
    it leads around the gates. It gains `aclose()`, and can be entered when it is open already.
    """
    if problem := label_fault(server or ""):
        raise ConfigError(f"wrap: server: {problem}")
    settings = Settings(
        server=server,
        posture=cast(Posture, posture),
        contracts=load_contracts(contracts) if isinstance(contracts, str | Path) else contracts,
        learn=learn,
        mode=mode,
        log=Path(log).absolute() if log else None,
        pins=Path(pins).absolute() if pins else None,
        frozen=frozen,
        otel=otel,
        evidence=evidence,
        notify=(notify,) if isinstance(notify, str) else tuple(notify),
    )
    for problem in filter(None, map(notify_fault, settings.notify)):
        raise ConfigError(f"wrap: notify: {problem}")
    if not isinstance(settings.contracts, Contracts | None):
        raise ConfigError("wrap: contracts: give the path of a contracts file.")
    if _is_wrapped(session, settings):
        return session
    # The engine starts with the first request, which is too late to find nowhere to keep pins.
    Warden(PinStore(settings.pins), server, settings.posture, frozen=frozen).prepare()
    wrapping = _Wrapping(settings, LogWriter(settings, _to_stderr))
    from_the_sdk = [
        base.__name__ for base in type(session).__mro__ if base.__module__[:4] == "mcp."
    ]
    if "Client" in from_the_sdk:
        _wrap_client(session, wrapping)
    elif hasattr(session, "send_request") and hasattr(session, "call_tool"):
        _wrap_session(session, wrapping)
    else:
        kind = f"{type(session).__module__}.{type(session).__name__}"
        raise ConfigError(f"wrap: {kind} is not the MCP SDK's ClientSession or Client. Pass one.")
    return session


@dataclass(slots=True)
class _Wrapping:
    """What `wrap` has attached to one object, kept on that object."""

    settings: Settings
    log: LogWriter
    hooks: "Hooks | None" = None
    opened: list[bool] = field(default_factory=list)  # whether each `async with` did the opening


def _is_wrapped(target: Any, settings: Settings) -> bool:
    wrapping = getattr(target, "_fourgate", None)
    if wrapping and wrapping.settings != settings:
        raise ConfigError(
            "wrap: this session is wrapped already, with other options. Wrap it once."
        )
    return bool(wrapping)


def _wrap_session(session: Any, wrapping: _Wrapping) -> None:
    from fourgate.proxy._inprocess.sdk_hooks import Sdk1, Sdk2  # `fourgate guard` never needs them

    if _is_wrapped(session, wrapping.settings):
        wrapping.hooks = session._fourgate.hooks
        return
    hooks = Sdk2 if require_sdk_names(session, "session") >= 2 else Sdk1
    wrapping.hooks = hooks(session, wrapping.settings, wrapping.log)
    _extend(session, wrapping, open_if="_task_group")


def _wrap_client(client: Any, wrapping: _Wrapping) -> None:
    require_sdk_names(client, "client")
    build_session, cached_fetch = client._build_session, client._cached_fetch

    def attach(session: Any) -> Any:
        inner = _Wrapping(wrapping.settings, wrapping.log)
        _wrap_session(session, inner)
        wrapping.hooks = inner.hooks
        return session

    async def build_wrapped_session(*args: Any) -> Any:
        return attach(await build_session(*args))

    async def fetch(method: str, **options: Any) -> Any:
        # A cached list may never have been judged, and an approval changes a judged one.
        bypass = {"cache_mode": "bypass"} if method == "tools/list" else {}
        return await cached_fetch(method, **options | bypass)

    if client._session is not None:
        attach(client._session)
    client._build_session, client._cached_fetch = build_wrapped_session, fetch
    _extend(client, wrapping, open_if="_session")


def _extend(target: Any, wrapping: _Wrapping, *, open_if: str) -> None:
    """Give the target `aclose`, and an `async with` that closes only what it has opened."""
    base: Any = type(target)

    async def aclose(_: Any) -> None:
        """Wait for the checks under way and their records. The session stays open and guarded."""
        if wrapping.hooks:
            await wrapping.hooks.settle()

    async def enter(self: Any) -> Any:
        opens = getattr(self, open_if, None) is None
        if opens:
            await base.__aenter__(self)
        wrapping.opened.append(opens)
        return self

    async def leave(self: Any, *exc_info: object) -> Any:
        if wrapping.opened and not wrapping.opened.pop():
            return await aclose(self)
        return await base.__aexit__(self, *exc_info)

    members = {"_fourgate": wrapping, "aclose": aclose, "__aenter__": enter, "__aexit__": leave}
    target.__class__ = type(base.__name__, (base,), members)


def _to_stderr(line: bytes) -> None:
    with suppress(OSError, ValueError):  # it may be closed
        print(line.decode(), end="", file=sys.stderr, flush=True)
