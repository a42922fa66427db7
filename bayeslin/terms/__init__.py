"""The kinds of term that a formula can hold beside its linear ones."""
