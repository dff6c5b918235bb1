"""Two small heads on a frozen LaBSE: one finds toxic wording, the other broken grammar."""
