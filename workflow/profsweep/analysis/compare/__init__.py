"""What differs between two studies, two settings or two versions of a program, and why."""
