apiVersion: v2
name: issuer
description: A cert-manager ClusterIssuer for certificates from Let's Encrypt.
version: 1.0.0
