image: docker.io/vllm/vllm-openai:v0.11.0
# A name on Hugging Face, which the pod downloads as it starts.
model: HuggingFaceTB/SmolLM2-135M-Instruct
# The GPU pool to run on.
pool: ""
# `pulumi stack output pools` says whether the pool needs one. On an `existing` k3s it is `nvidia`.
runtimeClassName: ""
# What clients must send as a bearer token. Set it as a secret.
apiKey: ""
