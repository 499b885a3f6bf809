"""The programs that only start a server, and how to find the server among their arguments."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

# What a launcher's first operand is.
Operand: TypeAlias = Literal[
    "npm", "pypi", "image", "service", "script", "task", "project", "command", "host"
]


class Launcher(NamedTuple):
    """A program that starts something else, and its options that take a value."""

    starts: Operand
    valued: str = ""
    # How many operands of its own come first, as the duration does for `timeout`.
    own_operands: int = 0

    def split(self, words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
        """The options, each with its first value, and the words from the first operand on."""
        options: dict[str, str] = {}
        rest = list(words)
        while rest and rest[0].startswith("-") and (word := rest.pop(0)) != "--":
            flag, joined, value = word.partition("=")
            if self.starts == "script" and re.fullmatch(r"-[BEIOPsu]+m", flag):
                flag = "-m"  # Python's switches may be joined, as in -um
            if not joined and rest and self._takes_value(flag):
                value = rest.pop(0)
            options.setdefault(flag, value)
            if self.starts == "script" and flag == "-m":
                break  # the rest belongs to the module
        return options, rest

    def _takes_value(self, flag: str) -> bool:
        if self.starts not in ("image", "service"):
            return flag in self.valued.split()
        # Docker has about a hundred options with a value, so its few switches are listed instead.
        if flag.startswith("--"):
            return flag not in _DOCKER_SWITCHES.split()
        return flag[1:].lstrip("itdDPqT") == flag[-1]


_DOCKER_SWITCHES = (
    "--rm --interactive --tty --detach --init --privileged --read-only --quiet --publish-all "
    "--no-healthcheck --oom-kill-disable --sig-proxy --use-api-socket --replace --no-TTY --no-deps "
    "--service-ports --build --remove-orphans --quiet-pull --disable-content-trust "
    "--no-tty --use-aliases --debug --tls --tlsverify --remote --tls-verify --http-proxy --rmi "
    "--env-host --no-hosts --no-hostname --passwd --read-only-tmpfs --unsetenv-all --rootfs"
)
_NPM = Launcher(
    "npm",
    "-p --package -c --call -w --workspace --registry --cache --prefix --userconfig --loglevel "
    "--node-options --shell -C --dir --cwd --filter --before --reporter --allow-build --tag "
    "--script-shell --globalconfig --omit --include --proxy --https-proxy --cafile --scope",
)
_UV_OPTIONS = (
    "--from --spec -w --with --with-editable --with-requirements -p --python --index -i "
    "--index-url --default-index --extra-index-url --index-strategy -f --find-links -c "
    "--constraints --overrides --env-file --directory --project --package --extra --group "
    "--cache-dir --config-file --prerelease --resolution --exclude-newer --refresh-package -P "
    "--upgrade-package --reinstall-package --python-preference --link-mode --color --pip-args "
    "--keyring-provider --allow-insecure-host --constraint --override -b --build-constraints "
    "-C --config-setting --no-extra --no-group --only-group --python-platform --torch-backend "
    "--fork-strategy --exclude-newer-package --no-binary-package --no-build-package "
    "--no-build-isolation-package --backend"
)
_PYPI = Launcher("pypi", _UV_OPTIONS)
_NODE = Launcher(
    "script",
    "-r --require --import --loader --experimental-loader --env-file -C --conditions --tsconfig "
    "-P --project -c --config --import-map --cwd --env-file-if-exists --disable-warning "
    "--preload --cert -tags -ldflags",
)
_TASK = Launcher("task", "--prefix -C --dir --cwd -c --config -w --workspace -F --filter")
_PROJECT = Launcher(
    "project",
    "--project --manifest-path --bin -p --package -c --configuration -f --framework -F --features "
    "--profile --target -v --verbosity",
)
_ENVIRONMENT = Launcher("command", "-n --name -p --prefix -e --environment -C --directory")
_IMAGE = Launcher("image")

# Each launcher under the words that call it.
LAUNCHERS: dict[str, Launcher] = {
    name: launcher
    for names, launcher in {
        "npx, pnpx, bunx, npm exec, npm x, pnpm dlx, yarn dlx, bun x, dnx, @smithery/cli run": _NPM,
        "uvx, uv tool run, pipx run": _PYPI,
        "docker run, docker container run, podman run, nerdctl run, finch run": _IMAGE,
        "container run, podman container run, docker exec, podman exec": _IMAGE,
        "docker compose run, docker compose exec, docker-compose run": Launcher("service"),
        "podman compose run, podman-compose run": Launcher("service"),
        "node, nodejs, tsx, ts-node, bun, bun run, deno, deno run, go run": _NODE,
        "python, pythonw, py, pypy": Launcher("script", "-m -W -X"),
        "mcp run, fastmcp run": Launcher("script", f"-t --transport {_UV_OPTIONS}"),
        "java": Launcher("script", "-cp -classpath --class-path -p --add-opens --add-modules"),
        "sh, bash, zsh, dash, ruby, php, perl, dotnet, rscript": Launcher("script"),
        "powershell, pwsh": Launcher("script", "-ExecutionPolicy -WindowStyle -WorkingDirectory"),
        "npm, npm run, pnpm, pnpm run, yarn, yarn run, deno task": _TASK,
        "dotnet run, cargo run": _PROJECT,
        "uv run": Launcher("command", _UV_OPTIONS),
        "poetry run, pdm run, pipenv run, hatch run, pixi run, bundle exec": _ENVIRONMENT,
        "conda run, mamba run, micromamba run, pnpm exec, yarn exec": _ENVIRONMENT,
        "env, exec, nohup, sudo, cross-env": Launcher("command", "-u --user --unset -C --chdir"),
        "nice, stdbuf, xvfb-run": Launcher("command", "-n -i -o -e -s --server-args"),
        "corepack, asdf exec, pyenv exec, setsid, caffeinate": Launcher("command"),
        "volta run": Launcher("command", "--node --npm --env"),
        "timeout, direnv exec": Launcher("command", "-k -s", own_operands=1),
        "wsl": Launcher("command", "-d --distribution -u --user"),
        "ssh": Launcher("host", "-i -p -o -l -F -J"),
    }.items()
    for name in names.split(", ")
}

# Options that name the package, where the operand is only one of its programs.
PACKAGE_OPTIONS = {"npm": ("--package", "-p"), "pypi": ("--from", "--spec")}
# Options that choose one of a project's several packages or programs.
MEMBER_OPTIONS = ("--bin", "-p", "--package", "-w", "--workspace", "--filter")
# Options that name the folder in which a command or a task is looked up.
FOLDER_OPTIONS = (
    "--directory", "--project", "--prefix", "--dir", "--cwd", "--chdir", "-C", "--manifest-path",
)  # fmt: skip
SHELLS = frozenset({"sh", "bash", "zsh", "dash", "cmd", "powershell", "pwsh"})
# Programs that connect standard input and output to a URL.
BRIDGES = frozenset({"mcp-remote", "mcp-proxy", "supergateway", "mcp-proxy-for-aws", "fastmcp"})
# Programs that prepare an environment, and then run the command that follows "--".
WRAPPERS = frozenset(
    [
        "op",
        "doppler",
        "infisical",
        "dotenv",
        "dotenv-cli",
        "dotenvx",
        "aws-vault",
        "mise",
        "fnm",
        "fourgate",
    ]
)
# Programs that many commands are links to. Each acts by the name under which it was called.
SHIMS = frozenset({"mise", "volta-shim", "snap", "rustup", "busybox"})
