"""One entry's value, with the guard and without."""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

from fourgate.cli.wiring import remote, spelling
from fourgate.cli.wiring.clients import Client, Unfit
from fourgate.cli.wiring.environment import INPUT, from_env_file, names_in, variables_of
from fourgate.cli.wiring.launch import Launch, words_of
from fourgate.cli.wiring.servers import Server
from fourgate.cli.wiring.store import Receipt
from fourgate.core import FourgateError, JsonObject


def bare_launch(client: Client, entry: JsonObject, *, named: bool) -> Launch:
    """What the guard must be told in order to reach an unwired entry's server."""
    words = words_of(entry)
    if not words:
        flags = remote.to_flags(client, entry)
        if urlsplit(flags["--url"][0]).query and not named:
            raise Unfit(
                "its URL's query would show in the process list. If it is no secret, name it"
            )
        return Launch(flags, ())
    if entry.get("type", "stdio") not in ("stdio", "local") or {"url", "httpUrl"} & entry.keys():
        raise Unfit("it has a command, but also a URL or a remote type")
    if entry.get("sandboxEnabled") or entry.get("experimental_environment", "local") != "local":
        raise Unfit("it runs in a sandbox or elsewhere, where the guard could not keep its pins")
    if isinstance(dev := entry.get("dev"), dict) and dev.get("debug"):
        raise Unfit("the debugger of its dev.debug needs the server's own command")
    if len(words) == 1 and " " in words[0] and not os.path.exists(words[0]):  # noqa: PTH110
        raise Unfit("its command seems to hold arguments. Move them to args")
    return Launch({}, tuple(words))


def wired(server: Server, entry: JsonObject, launch: Launch, needs: Collection[str]) -> JsonObject:
    """The entry behind `launch`, with the variables in `needs` passed on where the client can."""
    client, new = server.client, dict(entry)
    if not launch.server:
        new = {key: value for key, value in entry.items() if key not in remote.keys_of(client)}
        new |= {"type": client.local_type} if "type" in entry else {}
        new |= {"env": prompted} if (prompted := remote.prompted_headers(entry)) else {}
        needs = {*needs, *launch.remote_variables, *remote.network_variables(client)}
    new["command"], *new["args"] = launch.words()
    missing = sorted(set(needs) - names_in(new))
    if "envFile" in entry:
        # A reference in `env` would override what the file says, now or later, even when empty.
        in_file = from_env_file(entry, server.folder)
        missing = [name for name in missing if name not in in_file and os.environ.get(name)]
    if missing and client.lists_variables:
        new["env_vars"] = [*missing, *new.get("env_vars", [])]
    elif missing and client.references:
        new["env"] = new.get("env", {}) | {name: client.reference(name) for name in missing}
    return new


def unwired(server: Server, launch: Launch, receipt: Receipt | None) -> JsonObject:
    """The entry without the guard, and with whatever else was changed since it was wired."""
    client, entry = server.client, server.entry
    receipt = receipt or _guessed(server, launch)
    new, prompted = dict(entry), remote.prompted_variables(entry, launch)
    if "env_vars" in entry:
        new["env_vars"] = [item for item in entry["env_vars"] if item not in receipt.passed]
    if client.references and "env" in entry:
        added = [(name, client.reference(name)) for name in receipt.passed] + [*prompted.items()]
        new["env"] = dict(member for member in entry["env"].items() if member not in added)
    if launch.server:
        new["command"], *new["args"] = launch.server
    new = {key: value for key, value in new.items() if value or key not in receipt.added}
    if launch.server:
        return new
    if local := sorted({"env", "env_vars", "envFile", "cwd"} & new.keys()):
        raise Unfit(f'a remote entry cannot keep its "{local[0]}". Remove that first')
    kept = {key: value for key, value in new.items() if key not in ("type", "command", "args")}
    was = {key: launch.url if v == spelling.URL else v for key, v in receipt.remote.items()}
    with suppress(Unfit):
        then = Launch(remote.to_flags(client, was), ())
        is_same = (then.url, then.token, then.headers) == (launch.url, launch.token, launch.headers)
        if is_same and remote.prompted_headers(was) == prompted:
            return was | kept
    return remote.from_launch(client, launch, prompted) | kept


def credentials(server: Server, launch: Launch, *, trust_inputs: bool = True) -> set[str]:
    """The guard's own variables, to pass on. Raises Unfit if the guard would not start.

    What the user will type for an input is not known. If trusted, it counts as a sound path.
    """

    def typed(text: str) -> str:
        return INPUT.sub(lambda _: str(server.folder), text) if trust_inputs else text

    own = {name: typed(v) for name, v in variables_of(server.entry, server.folder).items()}
    launch = replace(launch, server=tuple(typed(server.filled_in(w)) for w in launch.server))
    try:
        found = launch.settings({**os.environ, **own}).credentials
        # The client may not hand on what this shell has, so it must load without that too.
        passed = {*found, "HOME", "USERPROFILE", "PATH"}.intersection(os.environ)
        launch.settings({name: os.environ[name] for name in passed} | own)
    except FourgateError as error:
        raise Unfit(str(error).removesuffix(".")) from error
    if both := sorted(found & launch.remote_variables):
        raise Unfit(f"{both[0]} is the server's credential. Give the read-back one of its own")
    return found


def known_credentials(server: Server, launch: Launch) -> set[str]:
    """Those that can still be found: an entry is unwired even if its contracts are gone."""
    with suppress(Unfit):
        return credentials(server, launch)
    return set()


def _guessed(server: Server, launch: Launch) -> Receipt:
    """What wiring must have added, for an entry that was wired elsewhere or has moved."""
    passed = known_credentials(server, launch) | launch.remote_variables
    if not launch.server:
        passed.update(remote.network_variables(server.client))
    return Receipt(passed=sorted(passed), added=["args", "env", "env_vars"])
