import shlex

import pytest

from fourgate.core.tools import identify

FILES = "package @modelcontextprotocol/server-filesystem"
GIT = "package mcp-server-git"
GITHUB = "image ghcr.io/github/github-mcp-server"
REMOTE = "url https://mcp.example.com/v1"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("npx -y @modelcontextprotocol/server-filesystem@2026.8.31 /notes", FILES),
        ("npx --registry https://r.example @modelcontextprotocol/server-filesystem", FILES),
        ("npx -p @modelcontextprotocol/server-filesystem@^2 mcp-server-filesystem", FILES),
        ("npm exec --yes -- @modelcontextprotocol/server-filesystem@latest", FILES),
        ("pnpm dlx @modelcontextprotocol/server-filesystem", FILES),
        ("cmd /c NPX.CMD -y @modelcontextprotocol/server-filesystem", FILES),
        ("deno run -A npm:@modelcontextprotocol/server-filesystem@1", FILES),
        ("op run --env-file e -- bunx @modelcontextprotocol/server-filesystem", FILES),
        ("npx -y @smithery/cli@latest run @a/b --key k", "package @a/b"),
        ("npx github:a/b#v2", "package github:a/b"),
        ("uvx mcp-server-git==1.0 --repository .", GIT),
        ("uvx --python 3.12 --with 'mcp<2' MCP_Server_Git@latest", GIT),
        ("uv tool run --from 'mcp-server-git[all]>=1' serve", GIT),
        ("env A=b pipx run --spec mcp-server-git==2 serve", GIT),
        ("python3.12 -u -m mcp_server_git -m x", GIT),
        ("bash -lc 'source ~/.env && exec uvx mcp-server-git@3'", GIT),
        ("uvx --from git+https://t@h.example/a/b.git@v1 b", "package https://h.example/a/b"),
        ("go run example.com/a/b@v1.2.0 stdio", "package example.com/a/b"),
        ("docker run -i --rm -e TOKEN ghcr.io/github/github-mcp-server:v1 stdio", GITHUB),
        ("podman run -ie A -eB --name=n ghcr.io/github/github-mcp-server@sha256:00", GITHUB),
        ("docker run -it -v a:b docker.io/mcp/git", "image mcp/git"),
        ("docker run localhost:5000/git:2", "image localhost:5000/git"),
        ("https://user:key@MCP.example.com:443/v1/?key=1#x", REMOTE),
        ("npx mcp-remote@0.1 https://mcp.example.com/v1?key=2 --header A:b", REMOTE),
        ("uvx mcp-proxy --transport streamablehttp https://mcp.example.com/v1", REMOTE),
        ("npx supergateway --sse=https://mcp.example.com/v1", REMOTE),
        ("python server.py https://mcp.example.com/v1", "path HERE/server.py"),
        ("node --env-file .env app/../server.js", "path HERE/server.js"),
        ("npx -y tsx@4 server.ts", "path HERE/server.ts"),
        ("npx ./app", "path HERE/app"),
        ("uv --directory app run --with x server.py", "path HERE/app/server.py"),
        ("uv run --with mcp mcp run server.py", "path HERE/server.py"),
        ("sh -c 'cd app; python -m own'", "path HERE/app/own"),
        ("java -Xmx1g -jar app/s.jar", "path HERE/app/s.jar"),
        ("npm --prefix app run serve", "path HERE/app/serve"),
        ("./serve --port 1", "path HERE/serve"),
        ("npx -p @modelcontextprotocol/server-filesystem@2 -c 'serve /notes'", FILES),
        ("corepack pnpm dlx --reporter silent @modelcontextprotocol/server-filesystem", FILES),
        ("sudo -n timeout -k 5 600 npx @modelcontextprotocol/server-filesystem", FILES),
        ("docker run -i node:22 npx -y @modelcontextprotocol/server-filesystem@1", FILES),
        ("npx -y @acme/mcp run key", "package @acme/mcp"),
        ("npx @acme/python --root /notes", "package @acme/python"),
        ("npx @acme/mcp-remote@1 https://mcp.example.com/v1", REMOTE),
        ("npx @dotenvx/dotenvx@1 run -- uvx mcp-server-git", GIT),
        ("uvx --constraint c.txt --torch-backend cpu mcp-server-git", GIT),
        ("uv run --no-group dev --with mcp-server-git==1 mcp-server-git", GIT),
        ("stdbuf -o L python -um mcp_server_git", GIT),
        ("bash -euc '# start\nexport A=b\nuvx \\\n mcp-server-git'", GIT),
        ('sh -c "uvx mcp-server-git\n# that\'s all"', GIT),
        ("bash -o pipefail -ilc 'uvx mcp-server-git'", GIT),
        ("podman --remote run --tls-verify ghcr.io/github/github-mcp-server:v2", GITHUB),
        ("docker compose -f app/c.yml run --rm -T mcp stdio", "path HERE/app/mcp"),
        ("docker compose run mcp", "path HERE/mcp"),
        ("bash serve.sh -c one.conf", "path HERE/serve.sh"),
        ("pwsh -ExecutionPolicy Bypass -File serve.ps1 -c one", "path HERE/serve.ps1"),
        ("npm start --prefix app -- --prefix other", "path HERE/app/start"),
        ("pnpm --filter app start --dir /notes", "path HERE/app/start"),
        ("cargo run --bin serve -- /notes", "path HERE/serve/run"),
        ("dotnet run --project app -- /notes", "path HERE/app/run"),
        ("ssh -p 22 box uvx mcp-server-git@1", "path box:mcp-server-git"),
    ],
)
def test_launch_is_known_by_its_server(line, expected, tmp_path):
    (tmp_path / "app" / "own").mkdir(parents=True)
    found = " ".join(identify(shlex.split(line), tmp_path))
    assert found == expected.replace("HERE", str(tmp_path.resolve()))


def test_link_and_its_target_are_one_server_named_after_the_npm_package(tmp_path):
    script = tmp_path / "node_modules/@a/b/dist/index.js"
    script.parent.mkdir(parents=True)
    script.touch()
    (tmp_path / "link").symlink_to(script)
    linked = identify(["./link"], tmp_path)
    assert linked == identify(["node", str(script)])
    assert linked.short_name == "@a/b"


@pytest.mark.parametrize("line", ["npx", "docker run --rm", 'sh -c "\'"', "sh -c ';'", "''"])
def test_launch_that_names_no_server_is_its_program(line):
    assert identify(shlex.split(line)).kind == "path"
