"""The account of a watched job: where its hours went, when its speed changed and why, and what lies ahead."""
