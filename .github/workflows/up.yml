# Deploys the stacks named in the repository variable GPUYARD_STACKS, each after a reviewer's approval.
name: up

on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      stack:
        description: The stack to deploy
        required: true
      allow-destroy:
        description: Go on even if a cluster, a server or stored data is destroyed
        type: boolean
        default: false

permissions: {}

defaults:
  run:
    shell: bash

env:
  BASE: ${{ github.event.before || 'HEAD' }}

jobs:
  stacks:
    if: vars.GPUYARD_STACKS != '' && github.ref == 'refs/heads/main'
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      actions: read
      contents: read
      pull-requests: read
    outputs:
      live: ${{ steps.stacks.outputs.live }}
      allow-destroy: ${{ inputs.allow-destroy || steps.gate.outputs.labelled }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - id: stacks
        env:
          DEPLOYED: ${{ vars.GPUYARD_STACKS }}
          ONLY: ${{ inputs.stack }}
        run: python3 .github/scripts/stacks.py >> "$GITHUB_OUTPUT"
      - id: gate
        env:
          GITHUB_TOKEN: ${{ github.token }}
          STACKS: ${{ steps.stacks.outputs.live }}
        run: python3 .github/scripts/gate.py >> "$GITHUB_OUTPUT"

  # Its report, in the run's summary, is what the reviewer approves.
  preview:
    needs: stacks
    if: needs.stacks.outputs.live != '[]'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      id-token: write
    strategy:
      fail-fast: false
      matrix:
        stack: ${{ fromJSON(needs.stacks.outputs.live) }}
    environment: ${{ matrix.stack }}-preview
    env:
      STACK: ${{ matrix.stack }}
      ALLOW_DESTROY: ${{ needs.stacks.outputs.allow-destroy }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          pulumi: "true"
      - if: vars.AWS_ROLE_ARN != ''
        uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        with:
          role-to-assume: ${{ vars.AWS_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: bash .github/scripts/report.sh live
        env:
          PULUMI_ORG: ${{ vars.PULUMI_ORG }}
          PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}

  up:
    needs: [stacks, preview]
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read
      id-token: write
    strategy:
      fail-fast: false
      matrix:
        stack: ${{ fromJSON(needs.stacks.outputs.live) }}
    environment: ${{ matrix.stack }}
    concurrency:
      group: up-${{ matrix.stack }}
      cancel-in-progress: false
    env:
      STACK: ${{ matrix.stack }}
      ALLOW_DESTROY: ${{ needs.stacks.outputs.allow-destroy }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          pulumi: "true"
      - if: vars.AWS_ROLE_ARN != ''
        uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        with:
          role-to-assume: ${{ vars.AWS_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
          # As long as the job: credentials that end in mid-run also leave the state unsaved.
          role-duration-seconds: ${{ vars.AWS_SESSION_SECONDS || 7200 }}
      # The state may have changed while the approval was awaited, so it is previewed again.
      - run: |
          bash .github/scripts/report.sh live
          pulumi up --stack="${PULUMI_ORG:+$PULUMI_ORG/}$STACK" --yes --skip-preview --parallel=32 --non-interactive --suppress-outputs
        env:
          PULUMI_ORG: ${{ vars.PULUMI_ORG }}
          PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
