"""Recordings of moving skeletons: reading or generating them, and turning them into features."""
