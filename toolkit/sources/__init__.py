"""From the name of a model, data set or split to local files and a revision, without torch."""
