"""`cubinet tune`: time a project's variants on a command's own launches. See docs/guides/tuning.md.

In the tool's process:

session      lowers the project, runs the command, and stores the choices
catalogue    the project's signatures, in a folder that the command's processes can read
log          what those processes report
results      merges that into the tuning file

In each process of the command:

process      hears of each launch, and decides which to time
launches     describes one launch
contenders   loads the variants that could run it
contest      checks their results, and times them
copies       stands in for the memory that a launch writes
devices      memory and clocks, of a GPU and of the CPU

In a process of the tool's own Python, since the command's may lack the compilers:

trials       compiles a signature with all its candidates
hazards      finds what forbids running a kernel more than once
"""
