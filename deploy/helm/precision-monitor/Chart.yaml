apiVersion: v2
name: precision-monitor
description: Watches a classifier's precision on Kafka, and tells a prior shift from a model change.
version: 0.1.0
appVersion: "0.1.0"
