"""Takes samples, verifies them and adds them to records."""
