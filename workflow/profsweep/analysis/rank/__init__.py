"""One rank's trace as the tables read it: its steps, what each device does when, and the figures of that."""
