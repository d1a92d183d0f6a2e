"""The rules, one to a file. Each builds a memory from patterns."""
