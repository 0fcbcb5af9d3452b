"""Forecasts of a daily count: the published method, and a default that stands up to spikes."""
