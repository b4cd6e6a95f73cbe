"""Ways to choose the next trial. `experiments/strategy_table.py` lists them, and says how to add one."""
