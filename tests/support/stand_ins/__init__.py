"""What plays the part of a program or service that cannot run in a test."""
