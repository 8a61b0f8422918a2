---
# The tests that need neither root nor the lab. `.ci/run` runs all of `make test`.
name: Tests

"on":
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: make ${{ matrix.target }} on ansible-core ${{ matrix.ansible.core }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        target: [test-fast, sanity]
        # The oldest and the newest that the collection supports.
        ansible:
          - {core: "2.16.20", python: "3.11"}
          - {core: "2.22.0", python: "3.13"}
    steps:
      - uses: actions/checkout@v4
        with:
          # Some tests read the files of earlier releases.
          fetch-depth: 0
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.ansible.python }}
          cache: pip
          cache-dependency-path: tests/requirements.txt

      - run: make "$TARGET" PYTHON=python3
        env:
          TARGET: ${{ matrix.target }}
          ANSIBLE_CORE: ${{ matrix.ansible.core }}
