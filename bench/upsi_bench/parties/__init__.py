"""The programs that play the server and the client, behind one interface."""
