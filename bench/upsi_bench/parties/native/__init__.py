"""upsi-party, the program of the built-in protocols and of compiled plug-ins."""
