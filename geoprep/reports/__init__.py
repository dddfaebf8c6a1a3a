"""Self-contained HTML reports on stores and runs."""
