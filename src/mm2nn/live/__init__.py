"""Feeds a result's `Watcher` from a file, a growing file, MQTT or OPC UA, and keeps the journal of its findings."""
