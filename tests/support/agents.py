"""Real agent clients, run headless against a scripted model. For `real` tests, on Linux.

Each gets a scratch HOME, a made-up key, no telemetry, no updates and none of our environment, and
runs only where loopback is the whole network:

    @on_loopback_only
    def test_something(agent):
        agent.add("memory", ["mcp-server-memory"])
        run = agent.run([Call("read_graph")])
"""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import dataclass
from functools import wraps
from pathlib import Path

from support.programs import conda_bin, npm_bin, require, run
from support.rig import ROOT
from support.scripted_model import Model

KEY = "made-up-key"
PROMPT = "Follow the script."
PACKAGES = {
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.4",
    "gemini": "@google/gemini-cli@0.72.0",
    "opencode": "opencode-ai@1.19.5",
}
# An install script would put these in place of a stub, and we run no install scripts.
NATIVE = {"claude": "@anthropic-ai/claude-code-*/claude", "opencode": "opencode-*/bin/opencode"}


def _has_only_loopback():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def on_loopback_only(test):
    """Run the test in a new network namespace. Its fixtures also run outside, to install."""

    @wraps(test)
    def in_namespace(**fixtures):
        if _has_only_loopback():
            test(**fixtures)
            return
        this_test = os.environ["PYTEST_CURRENT_TEST"].rpartition(" ")[0]
        enter = [require("unshare"), "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        pytest = [sys.executable, "-m", "pytest", "-m", "real", "-p", "no:cacheprovider"]
        run(*enter, *pytest, this_test, cwd=ROOT)

    return in_namespace


def _program(name):
    launcher = npm_bin(PACKAGES[name], name)
    return min(launcher.parent.parent.glob(NATIVE[name])) if name in NATIVE else launcher


@dataclass
class Done:
    """What a person sees of a command. `status` is None after a timeout."""

    status: int | None
    stdout: str
    stderr: str


@dataclass
class Run(Done):
    """A session, with what the model was sent."""

    results: list  # for each Call or Shell, its result as text
    tools: list  # for each turn, each tool's description by name
    requests: list  # each request's whole body


class Agent:
    """One of PACKAGES, living under `root`. Make it in a fixture: the first one installs it.

    MCP tools are approved beforehand. To drive its own screen, start `program` with `env` in
    `project`, after `model.play(script)`.
    """

    def __init__(self, name, root):
        self.name, self.program = name, str(_program(name))
        self.home, self.project = Path(root, "home"), Path(root, "project")
        self.stand_ins = Path(root, "bin")  # first on its PATH
        for folder in (self.home, self.project, self.stand_ins):
            folder.mkdir(parents=True)
        self.model, self.servers = Model(), []
        node = conda_bin("nodejs=22", "node").parent
        path = f"{self.stand_ins}:{node}:{sysconfig.get_path('scripts')}:/usr/bin:/bin"
        self.env = {"PATH": path, "HOME": str(self.home), "LANG": "C.UTF-8"}
        # A login shell, as Codex uses, would otherwise lose that PATH.
        (self.home / ".profile").write_text(f"export PATH={shlex.quote(path)}\n")
        self.env |= getattr(self, f"_set_up_{name}")()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.model.shutdown()
        self.model.server_close()

    def sh(self, *command, timeout=120):
        """Run a command as this client's user would."""
        assert _has_only_loopback(), "mark this test with @on_loopback_only"
        # Files rather than pipes, which a process that outlives the command would hold open.
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            process = subprocess.Popen(
                command, cwd=self.project, env=self.env, start_new_session=True, **streams
            )
            try:
                status = process.wait(timeout)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                status = None
            out.seek(0)
            err.seek(0)
            return Done(status, out.read(), err.read())

    def add(self, server, command, env=None, scope=None):
        """Add a server with the client's own `mcp add`."""
        self.servers.append(server)
        flags = [word for pair in (env or {}).items() for word in ("--env", "=".join(pair))]
        flags += ["--scope", scope] if scope else []
        if self.name == "gemini":
            words = ["--trust", server, command[0], *flags, "--", *command[1:]]
        else:
            words = [server, *flags, "--", *command]
        done = self.sh(self.program, "mcp", "add", *words)
        assert done.status == 0, done

    def run(self, script, args=(), timeout=120):
        """One headless session, in which the model does what `script` says."""
        model = self.model
        model.play(script)
        if self.name == "claude":
            words = ["-p", PROMPT, *(f"--allowedTools=mcp__{each}" for each in self.servers)]
        elif self.name == "codex":
            # Unless a server is required, Codex begins the turn without waiting for it.
            settings = ['default_tools_approval_mode="approve"', "required=true"]
            words = ["exec", "--skip-git-repo-check", PROMPT]
            words += [f"--config=mcp_servers.{s}.{each}" for s in self.servers for each in settings]
        else:
            words = ["-p" if self.name == "gemini" else "run", PROMPT]
        done = self.sh(self.program, *words, *args, timeout=timeout)
        results = [*model.results.values()]
        return Run(done.status, done.stdout, done.stderr, results, model.tools, model.requests)

    def _write(self, path, content):
        self.config = self.home / path
        self.config.parent.mkdir(parents=True, exist_ok=True)
        self.config.write_text(
            content if isinstance(content, str) else json.dumps(content, indent=2)
        )

    def _set_up_claude(self):
        projects = {str(self.project): {"hasTrustDialogAccepted": True}}
        seen = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY]}}
        self._write(".claude.json", seen | {"projects": projects})
        off = [
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
            "DISABLE_AUTOUPDATER",
            "DISABLE_TELEMETRY",
        ]
        off += ["DISABLE_ERROR_REPORTING", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"]
        api = {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": KEY}
        # By default the model gets only the names of MCP tools, and loads them with ToolSearch.
        tools = {"ENABLE_TOOL_SEARCH": "false"}
        # It also starts the turn without a server that is slow to start.
        tools |= {"MCP_CONNECTION_NONBLOCKING": "false", "MCP_CONNECT_TIMEOUT_MS": "30000"}
        tools |= {"CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "30000"}
        return dict.fromkeys(off, "1") | api | tools

    def _set_up_codex(self):
        lines = [
            'model = "mock"\nmodel_provider = "mock"\ncheck_for_update_on_startup = false',
            # HOME is in the temporary folder, where the sandbox would let the agent write.
            "[sandbox_workspace_write]\nexclude_slash_tmp = true",
            "[analytics]\nenabled = false",
            "[feedback]\nenabled = false",
            '[otel]\nmetrics_exporter = "none"',
            f'[model_providers.mock]\nname = "mock"\nbase_url = "{self.model.url}/v1"',
            'env_key = "MOCK_KEY"\nwire_api = "responses"',
            f'[projects."{self.project}"]\ntrust_level = "trusted"\n',
        ]
        self._write(".codex/config.toml", "\n".join(lines))
        return {"MOCK_KEY": KEY}

    def _set_up_gemini(self):
        self._write(".gemini/trustedFolders.json", {str(self.project): "TRUST_FOLDER"})
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},
        }
        self._write(".gemini/settings.json", settings)
        return {"GOOGLE_GEMINI_BASE_URL": self.model.url, "GEMINI_API_KEY": KEY}

    def _set_up_opencode(self):
        provider = {
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": KEY},
            "models": {"mock": {}},
        }
        settings = {"autoupdate": False, "share": "disabled", "model": "anthropic/mock"}
        self._write(
            ".config/opencode/opencode.json", settings | {"provider": {"anthropic": provider}}
        )
        off = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"]
        return {f"OPENCODE_DISABLE_{each}": "1" for each in off} | {"npm_config_offline": "true"}
