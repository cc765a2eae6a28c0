"""`cubinet record`: run a command, and write down the kernels that it launches."""
