"""What the tests share: real servers, and callers for them."""
