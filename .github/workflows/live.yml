# Makes the runner a k3s host, with everything from its publisher, and looks for every pin.
name: live

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions: {}

jobs:
  live:
    # One of GitHub's own. A private repository's has two cores, which is too few for Kubeflow.
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - name: Test
        run: |
          # Runners of your own are kept after the job, and so are not declared disposable.
          test "$RUNNER_ENVIRONMENT" = github-hosted
          # Room for the images.
          sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup
          make test-live GPUYARD_DISPOSABLE="$(uname -n)"
