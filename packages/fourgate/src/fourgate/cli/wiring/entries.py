"""One entry's value, with the guard and without."""

import os
from collections.abc import Collection
from contextlib import suppress

from fourgate.cli.wiring import remote
from fourgate.cli.wiring.clients import Client, Unfit, expanded
from fourgate.cli.wiring.launch import Launch, words_of
from fourgate.cli.wiring.store import Receipt
from fourgate.core import FourgateError, JsonObject


def bare_launch(client: Client, entry: JsonObject, *, named: bool) -> Launch:
    """What the guard must be told in order to reach an unwired entry's server."""
    words = words_of(entry)
    if not words:
        return Launch(remote.to_flags(client, entry, named=named), ())
    if entry.get("type", "stdio") not in ("stdio", "local") or {"url", "httpUrl"} & entry.keys():
        raise Unfit("it has a command, but also a URL or a remote type")
    if entry.get("sandboxEnabled") or entry.get("experimental_environment", "local") != "local":
        raise Unfit("it runs in a sandbox or elsewhere, where the guard could not keep its pins")
    if len(words) == 1 and " " in words[0] and not os.path.exists(words[0]):  # noqa: PTH110
        raise Unfit("its command seems to hold arguments. Move them to args")
    return Launch({}, tuple(words))


def wired(client: Client, entry: JsonObject, launch: Launch, needs: Collection[str]) -> JsonObject:
    """The entry behind `launch`, with the variables in `needs` passed on where the client can."""
    new = dict(entry)
    if not launch.server:
        new = {key: value for key, value in entry.items() if key not in remote.keys_of(client)}
        new |= {"type": "stdio"} if "type" in entry else {}
    new["command"], *new["args"] = launch.words()
    missing = sorted(set(needs) - variables_in(entry))
    if missing and client.lists_variables:
        new["env_vars"] = [*missing, *entry.get("env_vars", [])]
    elif missing and client.references:
        new["env"] = entry.get("env", {}) | {name: client.reference(name) for name in missing}
    return new


def unwired(
    client: Client, entry: JsonObject, launch: Launch, receipt: Receipt | None
) -> JsonObject:
    """The entry without the guard, and with whatever else was changed since it was wired."""
    receipt = receipt or _guessed(entry, launch)
    new = dict(entry)
    if "env_vars" in variables_by_key(entry):
        new["env_vars"] = [item for item in entry["env_vars"] if item not in receipt.passed]
    if client.references and "env" in variables_by_key(entry):
        added = [(name, client.reference(name)) for name in receipt.passed]
        new["env"] = dict(member for member in entry["env"].items() if member not in added)
    if launch.server:
        new["command"], *new["args"] = launch.server
    new = {key: value for key, value in new.items() if value or key not in receipt.added}
    if launch.server:
        return new
    if local := sorted({"env", "env_vars", "envFile", "cwd"} & new.keys()):
        raise Unfit(f'a remote entry cannot keep its "{local[0]}". Remove that first')
    kept = {key: value for key, value in new.items() if key not in ("type", "command", "args")}
    flags = launch.only(*remote.FLAGS)
    if receipt.remote and remote.to_flags(client, receipt.remote, named=True) == flags:
        return receipt.remote | kept
    return remote.from_launch(client, launch) | kept


def variables_in(entry: JsonObject) -> set[str]:
    """The variables that an entry sets or passes on."""
    return {name for names in variables_by_key(entry).values() for name in names}


def variables_by_key(entry: JsonObject) -> dict[str, list[str]]:
    env, listed = entry.get("env", {}), entry.get("env_vars", [])
    if not isinstance(env, dict) or not isinstance(listed, list):
        raise Unfit("its env should be an object, and its env_vars a list")
    names = [str(item.get("name") if isinstance(item, dict) else item) for item in listed]
    return {key: found for key, found in [("env", [*env]), ("env_vars", names)] if key in entry}


def credentials(entry: JsonObject, launch: Launch) -> set[str]:
    """The read-back variables to pass on. Raises Unfit if the guard would not start."""
    if any(not name or "=" in name or "\0" in name for name in variables_in(entry)):
        raise Unfit("its env holds a name that no variable can have")
    given = {name: f"${{{name}}}" for name in variables_in(entry)} | entry.get("env", {})
    own = {name: expanded(str(value)) for name, value in given.items()}
    try:
        found = launch.credentials({**os.environ, **own})
        # The client may not hand on what this shell has, so it must load without that too.
        passed = {*found, "HOME", "USERPROFILE", "PATH"}.intersection(os.environ)
        launch.credentials({name: os.environ[name] for name in passed} | own)
    except FourgateError as error:
        raise Unfit(str(error).removesuffix(".")) from error
    if both := sorted(found & launch.remote_variables):
        raise Unfit(f"{both[0]} is the server's credential. Give the read-back one of its own")
    return found


def known_credentials(entry: JsonObject, launch: Launch) -> set[str]:
    """Those that can still be found: an entry is unwired even if its contracts are gone."""
    with suppress(Unfit):
        return credentials(entry, launch)
    return set()


def _guessed(entry: JsonObject, launch: Launch) -> Receipt:
    """What wiring must have added, for an entry that was wired elsewhere or has moved."""
    passed = known_credentials(entry, launch) | launch.remote_variables
    return Receipt(passed=sorted(passed), added=["args", "env", "env_vars"])
