"""Cases, records, metrics and result folders."""
