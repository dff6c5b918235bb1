"""What a reader must know about a score, shown beside it everywhere. A user's metric may add others."""

PARTIAL = "partial"
ESTIMATE = "estimate"
UNCALIBRATED = "uncalibrated"
REBUILT_JUDGE = "close rebuild"
REFERENCE_FREE = "reference-free"
MODEL_WRITTEN = "model-written references"
UNTUNED = "untuned"
TRAINED_ON_ROWS = "trained on these rows"
SELF_RANKED = "ranked by the scorer's classifier"
COPIES_REFERENCES = "copies the references"
SELF_REPORTED = "self-reported"  # never stored, since it depends on who reads the score

MARKS = {
    PARTIAL: "some rows are missing, and what lacks rows is neither averaged nor ranked",
    ESTIMATE: "a light model stood in for an official one",
    UNCALIBRATED: "the estimate was not fitted to official scores in one of its languages",
    REBUILT_JUDGE: "an LLM judged it, and not with the organisers' own prompts and script",
    REFERENCE_FREE: "scored without references, so it cannot be compared with scores that used them",
    MODEL_WRITTEN: "a model wrote the references",
    UNTUNED: "it ran on public checkpoints, without the system's own training",
    TRAINED_ON_ROWS: "it has seen these rows in training, so its scores flatter it",
    SELF_RANKED: "it chose its outputs with the model that gives STA",
    COPIES_REFERENCES: "most of its outputs are the private references, so it is not ranked",
    SELF_REPORTED: "this installation did not compute the figures; `toolkit score` does",
}
