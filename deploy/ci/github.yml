# A GitHub Actions workflow that fails a pull request which makes ./app slower. See docs/ci.md.
name: performance

on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
      - uses: actions/checkout@v4
        with:
          path: new
      - name: Install aeprof
        env:
          AEPROF_GIT_URL: ${{ vars.AEPROF_GIT_URL }}
        run: |
          git clone --depth 1 "$AEPROF_GIT_URL" aeprof
          aeprof/scripts/install-deps.sh
          make -C aeprof -j"$(nproc)"
          sudo make -C aeprof install
      - name: Build both sides
        run: make -C base && make -C new
      - name: Compare them
        run: aeprof/deploy/ci/gate.sh base/app new/app
      - name: Show the table
        if: ${{ !cancelled() && hashFiles('aeprof-results/summary.md') != '' }}
        run: cat aeprof-results/summary.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: aeprof-results
          path: aeprof-results
