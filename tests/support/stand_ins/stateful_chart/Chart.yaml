apiVersion: v2
name: stateful
description: A stand-in for a user's chart, with each way of holding data behind a value.
version: 1.0.0
