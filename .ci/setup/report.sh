#!/usr/bin/env bash
# The workflows' scripts are tested on a real git repository.
set -euo pipefail

if ! command -v git > /dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends git
fi
