"""The families of models that `fit` can try."""
