"""What requests may hold, and what answers do. The OpenAPI document is generated from these."""
