"""Notices, in one session's actions, what may be worth learning. `service.learning` weighs it across sessions."""
