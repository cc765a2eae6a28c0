"""`cubinet run`: compile and launch the kernels of an unedited Numba CUDA program.

command      gives the command its environment
startup/     a `sitecustomize`, which waits in each Python process for `numba.cuda`
process      sets that process up
compiler     the provider for the run time's hook: it compiles what a dispatcher needs
stages       the pipeline, for what the cache lacks
advice       shows the warnings that a build would give
observers    are told of each kernel that is compiled
launcher     the run time's extension, compiled once and kept in the cache
loading      makes launchable kernels from compiled code
"""
