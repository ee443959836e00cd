"""The search for a faster setting: each trial is a run of one study, chosen from the results so far."""
