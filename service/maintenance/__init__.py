"""Keeps a scope's memories tidy. Stages write a plan; the plan is then previewed, or carried out and recorded."""
