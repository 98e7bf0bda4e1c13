# shellcheck shell=bash
# Set up the GPU worker $1.
: "${cards:?}" "${toolkit:?}" "${toolkit_url:?}" "${node_script:?}" "${cards_script:?}"

# Inside the node the cards are numbered afresh.
uuids=()
for card in $cards; do
  uuids+=("$(nvidia-smi --query-gpu=uuid --format=csv,noheader --id="$card")")
done

docker exec "$1" sh -c 'command -v nvidia-smi' >/dev/null ||
  fail "Node $1 is stopped, or was made without NVIDIA's runtime. Run \`gpuyard doctor\`."
docker exec "$1" bash -c "$node_script" gpuyard "$toolkit" "$toolkit_url" "$cards_script" "${uuids[@]}"
