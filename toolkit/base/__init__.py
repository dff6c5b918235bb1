"""Errors, the console, files and settings. Nothing here knows of detoxification."""
