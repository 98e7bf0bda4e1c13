name: Set up gpuyard
description: Install gpuyard into .venv, which Pulumi.yaml names, and put it on PATH.
inputs:
  pulumi:
    description: Whether to install Pulumi and its Kubernetes provider too.
    default: "false"
runs:
  using: composite
  steps:
    - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.12"
    - shell: bash
      run: |
        python -m venv .venv
        .venv/bin/python -m pip install --quiet --disable-pip-version-check --editable .
        echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
    - if: inputs.pulumi == 'true'
      shell: bash
      run: |
        gpuyard setup
        eval "$(gpuyard env)"
        echo "${PATH%%:*}" >> "$GITHUB_PATH"
