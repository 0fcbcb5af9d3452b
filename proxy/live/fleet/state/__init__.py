"""Keeps the nodes' state folders in step: logs, history and the model."""
