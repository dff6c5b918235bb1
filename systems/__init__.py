"""Published systems and our own, one folder each. Reach them through `toolkit.load_system`."""
