# Copy this to .github/workflows/. No job needs a GPU.
name: Wheels

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # for a version that comes from git
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11" # record your captures with the same version

      - name: Install what pyproject.toml requires, cubinet included
        run: |
          python - > "$RUNNER_TEMP/requires.txt" <<'END'
          import pathlib, tomllib
          pyproject = tomllib.loads(pathlib.Path("pyproject.toml").read_text("utf-8-sig"))
          print(*pyproject["build-system"]["requires"], sep="\n")
          END
          pip install --requirement "$RUNNER_TEMP/requires.txt" build cmake ninja pytest

      - name: Build the sdist, and the wheel from it
        run: python -m build --no-isolation

      # The project's architectures must have `cpu` among them. `cubinet run` lets tests that import
      # numba.cuda do without a GPU too.
      - name: Test the wheel on the processor
        env:
          CUBINET_DEVICE: cpu
        run: |
          pip install dist/*.whl
          cubinet run -- pytest --import-mode=importlib

      - name: Build the pure wheel for all other systems
        if: runner.arch == 'X64'
        run: cubinet build --arch none

      - name: Keep one sdist only
        if: runner.arch != 'X64'
        run: rm dist/*.tar.gz

      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ runner.arch }}
          path: dist

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: build
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write # PyPI's trusted publishing, which needs no stored token
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
