# Fails when an MCP server no longer matches the pins committed in this repository.
#
# 1. Copy this file to .github/workflows/.
# 2. Set the repository variable FOURGATE_GIT_URL to the Fourgate that you trust, at a commit:
#    https://HOST/OWNER/fourgate.git@COMMIT. (The package of that name on PyPI is another project.)
# 3. Put your server's label and command in the last step. Run the same line once with `add` in
#    place of `check`, and commit the pins folder.
name: MCP pins

on:
  pull_request:
  schedule:
    - cron: "17 5 * * *" # a server can change while this repository does not

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false # the server runs in this checkout
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install Fourgate
        env:
          FOURGATE_GIT_URL: ${{ vars.FOURGATE_GIT_URL }}
        run: python -m pip install "git+${FOURGATE_GIT_URL:?set this repository variable}"
      - name: Compare the server with its pins
        run: >-
          fourgate pins check --server files --pins pins --
          npx -y @modelcontextprotocol/server-filesystem .
