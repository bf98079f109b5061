"""What happened: the loop, the ledger, metrics, run folders and reports."""
