"""What an experiment is: its file, its constraints and its search space."""
