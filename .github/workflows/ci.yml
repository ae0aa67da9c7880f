name: CI

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    name: Lint, test and build
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-node@8fccf151e3ba8038c300f83b40c8fd1e94f9c5ce # v7.2.0
        with:
          node-version: 26
      - run: rustup default 1.100
      - run: conda create --yes --quiet --prefix "$RUNNER_TEMP/mamba" --override-channels --channel conda-forge micromamba
      # It installs system packages, and runs act in a network namespace of its own.
      - run: sudo --preserve-env env "PATH=$PATH:$RUNNER_TEMP/mamba/bin" bash .ci/run
