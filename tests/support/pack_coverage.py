"""Holds a pack against the tool schemas of its server, so that it skips nothing in silence."""

from fourgate.core import Pack
from fourgate.core.files import load_document
from fourgate.verify import find_packs


def assert_pack_accounts_for(name, write_tools, *, compared_in_code=None):
    """Each write tool and each argument is checked by the pack, or listed as not checked.

    `write_tools` are definitions as `tools/list` gives them. A contract that hands all the
    arguments to code (`"path": ""`) does not show which ones it compares, so `compared_in_code`
    names those, by tool.
    """
    pack = load_document(find_packs({})[name], Pack)
    contracts = pack.tools_with(dict.fromkeys(["here", *pack.settings], ""))
    declared = {}
    for tool in write_tools:  # one name may have several definitions, by release or by flag
        declared.setdefault(tool["name"], set()).update(tool["inputSchema"].get("properties", {}))

    faults = [f"{tool}: no pass_means" for tool in contracts if tool not in pack.pass_means]
    for tool, arguments in declared.items():
        if tool not in contracts:
            if tool not in pack.not_checked.tools:
                faults.append(f"{tool}: has no contract, and is not in not_checked.tools")
            continue
        listed = pack.not_checked.arguments.get(tool, [])
        used = {*_used_by(contracts[tool]), *(compared_in_code or {}).get(tool, [])}
        faults += [
            f"{tool}.{argument}: is neither compared nor in not_checked.arguments"
            for argument in sorted(arguments - used - {*listed})
        ]
        faults += [
            f"{tool}.{path}: is in not_checked.arguments, but the tool has no such argument"
            for path in listed
            if _first_step(path) not in arguments
        ]
    assert not faults, "\n".join(faults)


def _used_by(written):
    """The arguments that a tool's contracts take a value or a condition from."""
    for contract in written if isinstance(written, list) else [written]:
        paths = [*contract.get("when", {}), *contract.get("unless", {})]
        paths.append(contract.get("for_each") or "")
        for selector in contract["extract"].values():
            if selector["source"] == "arguments":
                paths.append(selector["path"])
            paths += selector.get("replace", {}).values()
        yield from map(_first_step, paths)


def _first_step(path):
    return path.partition(".")[0]
