#!/usr/bin/env bash
# Report on stack $STACK against the commit $BASE, `offline` or `live`, and exit as gpuyard does.
# The report goes to $RUNNER_TEMP/reports and to the job's summary.
set -euo pipefail

mode=$1
file="Pulumi.$STACK.yaml"
old="$RUNNER_TEMP/old/$file"
errors="$RUNNER_TEMP/errors"
report="$RUNNER_TEMP/reports/$STACK.md"
mkdir -p "$RUNNER_TEMP/old" "$RUNNER_TEMP/reports"

say() {
  printf "### Stack \`%s\`\n\n%s\n" "$STACK" "$1" > "$report"
}

if [ "$mode" = live ]; then
  command=(gpuyard report --stack="${PULUMI_ORG:+$PULUMI_ORG/}$STACK")
else
  command=(gpuyard plan "$file" --markdown)
fi
if [ "${ALLOW_DESTROY:-}" = true ]; then
  command+=(--allow-destroy)
fi

status=0
uncompared=false
if git cat-file -e "$BASE:$file" 2> /dev/null; then
  # All of it, since the change may be to the program or to Pulumi.yaml.
  git archive "$BASE" | tar -x -C "$RUNNER_TEMP/old"
  # The change may be the very one that repairs the old file.
  if gpuyard plan "$old" > /dev/null 2>&1; then
    command+=(--against "$old")
  else
    uncompared=true
  fi
fi

if [ ! -e "$file" ]; then
  say "Its file is deleted. That destroys nothing: what is deployed stays, and is billed, until \`pulumi destroy\`."
else
  "${command[@]}" > "$report" 2> "$errors" || status=$?
  # The prefix keeps a line from being read as a command to the runner.
  sed 's/^/gpuyard: /' "$errors" >&2
  case $status in
    0)
      if $uncompared && [ "$mode" = offline ] && [ "${ALLOW_DESTROY:-}" != true ]; then
        say "The old file is not a valid stack, so what this change destroys is not known. To accept that, add the label \`allow-destroy\`."
        status=3
      fi
      ;;
    2) [ -s "$report" ] || say "$(printf '**The stack is not valid.**\n\n' && head -n 120 "$errors" | cut -c 1-400 | tr -d '\r' | sed 's/^/    /')" ;;
    3) printf "\nTo allow it here, add the label \`allow-destroy\` to the pull request.\n" >> "$report" ;;
    # A provider's error may quote anything, so it stays in the log, where the runner masks secrets.
    *) say "**The preview failed.** The job's log says why." ;;
  esac
fi

cat "$report" >> "$GITHUB_STEP_SUMMARY"
exit "$status"
