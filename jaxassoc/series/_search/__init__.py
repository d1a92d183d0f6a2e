"""How `fit` chooses among the candidates."""
