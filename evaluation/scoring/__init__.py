"""Scoring texts and submissions, and the scores that result folders store."""
