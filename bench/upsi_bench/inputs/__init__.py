"""The parties' sets: synthetic ones and a user's own, with their true intersection."""
