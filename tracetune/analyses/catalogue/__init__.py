"""Every metric and every word that a trace offers to the user."""
