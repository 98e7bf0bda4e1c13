# This runs the pull request's own code, so nothing here can write to the repository.
# comment.yml posts the reports.
name: preview

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions: {}

concurrency:
  group: preview-${{ github.event.pull_request.number }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  # The checkout is the pull request merged into its base, which is that commit's first parent.
  BASE: HEAD^1
  ALLOW_DESTROY: ${{ contains(github.event.pull_request.labels.*.name, 'allow-destroy') }}

jobs:
  stacks:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
    outputs:
      offline: ${{ steps.stacks.outputs.offline }}
      live: ${{ steps.stacks.outputs.live }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 2
          persist-credentials: false
      - id: stacks
        env:
          # Forks and bots get no credentials, so all of their stacks are planned offline.
          DEPLOYED: >-
            ${{ github.event.pull_request.head.repo.full_name == github.repository
            && github.event.pull_request.user.type != 'Bot' && vars.GPUYARD_STACKS || '' }}
        run: python3 .github/scripts/stacks.py >> "$GITHUB_OUTPUT"

  offline:
    needs: stacks
    if: needs.stacks.outputs.offline != '[]'
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        stack: ${{ fromJSON(needs.stacks.outputs.offline) }}
    env:
      STACK: ${{ matrix.stack }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: bash .github/scripts/report.sh offline
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: report-${{ matrix.stack }}
          path: ${{ runner.temp }}/reports
          overwrite: true
          retention-days: 3

  live:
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
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 2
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
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: report-${{ matrix.stack }}
          path: ${{ runner.temp }}/reports
          overwrite: true
          retention-days: 3

  # The one check to require: the names of the others depend on which stacks changed.
  verdict:
    needs: [stacks, offline, live]
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - env:
          PASSED: ${{ !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled') }}
        run: test "$PASSED" = true
