"""The official baselines, one folder each. Reach them through `toolkit.load_system`."""
