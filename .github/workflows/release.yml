# A tag vX.Y.Z publishes that release. On PyPI, name this workflow and the environment `pypi` as a trusted publisher.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: make wheel
      - name: Check that the tag is the version in CMakeLists.txt
        run: test -e "dist/warptape-${GITHUB_REF_NAME#v}.tar.gz"
      - run: pipx run twine check --strict dist/*
      - run: make test-install WHEEL="$(echo dist/*.whl)"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
          if-no-files-found: error

  try:
    needs: build
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        python: [cp310-cp310, cp311-cp311, cp312-cp312, cp313-cp313, cp314-cp314]
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Record and report on glibc 2.28
        run: |
          docker run --rm -i -v "$PWD/dist:/dist:ro" -w /tmp quay.io/pypa/manylinux_2_28_x86_64 bash -e <<'END'
          /opt/python/${{ matrix.python }}/bin/python -m venv env
          env/bin/pip install --no-index /dist/*.whl
          env/bin/python -c '
          import warptape
          with warptape.record("run"), warptape.scope("released"):
              pass'
          env/bin/warptape report --json run | grep released
          END

  publish:
    needs: [ci, try]
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
