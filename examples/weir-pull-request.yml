# Copy this to .github/workflows/. It needs a requirements.txt with dbt, its adapter and dbt-weir, and a profile.
name: weir

on: pull_request

permissions:
  contents: read
  security-events: write

jobs:
  weir:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          # GitHub checks out the merge commit. Its first parent is the base.
          fetch-depth: 2
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        run: pip install --requirement requirements.txt

      - name: Compile the base
        run: |
          git worktree add --detach "$RUNNER_TEMP/base" HEAD^1
          cd "$RUNNER_TEMP/base"
          dbt deps
          dbt compile
      - name: Compile the pull request
        id: compile
        run: |
          dbt deps
          dbt compile

      - name: Audit
        run: weir audit
      - name: Diff
        if: ${{ !cancelled() && steps.compile.outcome == 'success' }}
        run: weir diff --base "$RUNNER_TEMP/base/target" --format markdown >> "$GITHUB_STEP_SUMMARY"

      - name: Write SARIF
        id: sarif
        if: ${{ !cancelled() && steps.compile.outcome == 'success' }}
        # The audit has decided already. Only a missing report fails this step.
        run: weir audit --format sarif --output "$RUNNER_TEMP/weir.sarif" || test -s "$RUNNER_TEMP/weir.sarif"
      - name: Upload SARIF
        if: ${{ !cancelled() && steps.sarif.outcome == 'success' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/weir.sarif
          category: weir
