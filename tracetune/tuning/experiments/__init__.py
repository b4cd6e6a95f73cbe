"""What an experiment is: its file, its id, its constraints, its search space and the strategies that it may name."""
