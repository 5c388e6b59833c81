apiVersion: v2
name: reseat
description: An event-driven descheduler that moves a pod only where the move helps
type: application
# make dist replaces both with the release's version.
version: 0.0.0-dev
appVersion: dev
kubeVersion: ">=1.30.0-0"
keywords: [descheduler, rebalancing, scheduling]
