"""What Backstory knows of the machine that it runs on: its home folder, and the folders' projects."""
