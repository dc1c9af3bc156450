"""What an agent is told without asking: the brief as a session starts, and a hint when a command fails."""
