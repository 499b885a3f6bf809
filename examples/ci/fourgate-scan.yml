# Makes the writes in a scan contract against a test account, and fails unless each is read back.
#
# 1. Copy this file to .github/workflows/, and commit your scan contract. For GitHub's own server,
#    start from examples/github/scan.json.
# 2. Set the repository variable FOURGATE_GIT_URL to the Fourgate that you trust, at a commit:
#    https://HOST/OWNER/fourgate.git@COMMIT. (The package of that name on PyPI is another project.)
# 3. Add two different secrets. FOURGATE_MCP_WRITE_TOKEN is the server's. FOURGATE_READBACK_TOKEN
#    only reads, and is the contract's token_env, so the server never sees it.
# 4. In the scan step, give the write token the name that your server expects.
name: MCP scan

on:
  workflow_dispatch: # only by hand, because the writes are real
    inputs:
      contract:
        description: The scan contract
        default: fourgate-config/scan.json
        required: true
      test_account:
        description: The contract's test_account, to confirm that it is disposable
        required: true

permissions:
  contents: read

concurrency: fourgate-scan

jobs:
  scan:
    runs-on: ubuntu-latest
    timeout-minutes: 15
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
      - name: Scan
        env:
          CONTRACT: ${{ inputs.contract }}
          TEST_ACCOUNT: ${{ inputs.test_account }}
          GITHUB_PERSONAL_ACCESS_TOKEN: ${{ secrets.FOURGATE_MCP_WRITE_TOKEN }}
          FOURGATE_READBACK_TOKEN: ${{ secrets.FOURGATE_READBACK_TOKEN }}
        run: >-
          fourgate scan --confirm-test-account "$TEST_ACCOUNT" --report-dir fourgate-report
          -- "$CONTRACT" > /dev/null
      - name: Keep the reports
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: fourgate-report
          path: fourgate-report/
          if-no-files-found: ignore
          retention-days: 7
