"""What a finished experiment gives its user: tables, build snippets and a trial's binary."""
