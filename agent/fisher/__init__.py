"""The exact per-sample diagonal Fisher."""
