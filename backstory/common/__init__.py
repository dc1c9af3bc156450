"""What the server and the client must agree on, written once. It imports neither."""
