"""`cubinet record`: run a command as `cubinet run` does, and keep the kernels that it compiles.

session  runs the command, and reads the log that its processes write
process  starts the front end's recorder in each of them
trials   check that each new entry leads back to its kernel
merge    edits pyproject.toml
report   tells the author
"""
