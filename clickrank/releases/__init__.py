"""What is live, and how that changes: the ledger, the serving folder, rollback and pruning."""
