# This can write to pull requests, so it runs only the default branch's code.
# The reports may come from a fork: they are read as text, and never run.
name: comment

on:
  workflow_run:
    workflows: [preview]
    types: [completed]

permissions: {}

concurrency:
  group: comment-${{ github.event.workflow_run.head_repository.full_name }}-${{ github.event.workflow_run.head_branch }}

jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request'
      && contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion)
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      actions: read
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          sparse-checkout: .github/scripts
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
          pattern: report-*
          merge-multiple: true
          path: ${{ runner.temp }}/reports
      - env:
          GITHUB_TOKEN: ${{ github.token }}
        run: python3 .github/scripts/comment.py "$RUNNER_TEMP/reports"
