"""External parties: any pair of commands that keeps the contract of docs/guides/external-party.md."""
