"""The search for settings: its space, its trials and its winner. What trains a trial is handed in."""
