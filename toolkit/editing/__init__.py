"""What the systems that edit words share: words, protected spans, written rules, the gate and training data."""
