# The project that cubinet.backend builds for an author who has none.
cmake_minimum_required(VERSION 3.21...4.1)
project(cubinet_modules LANGUAGES C)

find_package(cubinet CONFIG REQUIRED PATHS "${CMAKE_CURRENT_LIST_DIR}/.." NO_DEFAULT_PATH
             NO_CMAKE_FIND_ROOT_PATH)

foreach(module IN LISTS CUBINET_MODULES)
  cubinet_add_module("${module}" PROJECT "${CUBINET_PROJECT}")
endforeach()
