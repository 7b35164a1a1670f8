apiVersion: v2
name: kratchet
description: Upgrades managed Kubernetes clusters in place, as durable jobs behind an HTTP API
type: application
# The chart is released with the binary, so both are the version in Cargo.toml.
version: 0.2.0
appVersion: 0.2.0
keywords: [kubernetes, upgrade, eks, gke, aks]
