"""Facts of the task: rows, languages and editions."""
