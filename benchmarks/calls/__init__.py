"""What call_speed.py times. Each job takes a size, and returns the call for that size."""
