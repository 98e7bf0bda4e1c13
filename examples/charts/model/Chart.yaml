apiVersion: v2
name: model
description: One language model behind vLLM's OpenAI-compatible API, on a GPU pool.
version: 1.0.0
