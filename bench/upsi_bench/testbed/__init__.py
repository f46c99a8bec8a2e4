"""Where cases run: the lab file, targets, devices and links."""
