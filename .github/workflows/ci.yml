name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    # The linters' findings depend on their versions, which are Debian 12's.
    container:
      image: debian:12
      options: --init --shm-size=2g --cap-add=SYS_PTRACE
    timeout-minutes: 30
    steps:
      - name: Install what the actions need
        run: apt-get update -qq && apt-get install -y -qq --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run
        env:
          WARPTAPE_TEST_DATA: "" # recordings that are not in the repository; their tests are skipped
