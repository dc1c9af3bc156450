"""What each session did, kept up to date as it grows: its digest, edits, commits, fixes and sightings."""
