"""What a run stores and what it came from: folders, rows, parameters, provenance and privacy."""
