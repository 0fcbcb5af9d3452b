"""Fetches that test a guess, which no visitor has asked for."""
