"""What spans the concepts and only reads them: status, the overview and metrics."""
