"""Accuracy of `series.fit`, beside other libraries."""
