"""The part of `cubinet record` that runs inside the recorded program."""
