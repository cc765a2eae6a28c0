"""Print the directories of cuda.h and dlpack.h as a CMake list."""

from importlib.metadata import files

from cuda.pathfinder import find_nvidia_header_directory

if __name__ == "__main__":
    dlpack = next(path for path in files("cuda-core") if path.name == "dlpack.h")
    print(find_nvidia_header_directory("cudart"), dlpack.locate().parent, sep=";", end="")
