"""Which of the user's lines and modules the time belongs to."""
