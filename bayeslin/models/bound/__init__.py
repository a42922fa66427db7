"""What the regressions of all `Bound` families share: censored, Cox's and ordinal."""
