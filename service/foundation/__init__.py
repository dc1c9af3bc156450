"""What every part of the service stands on. It knows nothing of sessions or memories."""
