"""Two-valued patterns: coding, drawing, damaging and comparing them.

A bit is on where its value is above zero, so booleans, 0/1, 0/255 and ±1 all mean the same.
"""

from jaxassoc.bits._functions import binary, bipolar, corrupt, hamming, random

__all__ = ["binary", "bipolar", "corrupt", "hamming", "random"]
