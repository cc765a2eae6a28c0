# Everything native in the repository, with warnings as errors. The tests build what they need from
# here, in build/. The tool's own wheel is pure Python and does not use this file.
cmake_minimum_required(VERSION 3.26)
project(cubinet_development LANGUAGES C)

option(CUBINET_SANITIZE "Compile with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
add_compile_options(-Wall -Wextra -Werror)
if(CUBINET_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(cubinet CONFIG REQUIRED PATHS "${PROJECT_SOURCE_DIR}/build-tools/cubinet_cmake"
             NO_DEFAULT_PATH)
cubinet_add_module(cubinet_kernels._kernels PROJECT kernels)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
add_subdirectory(tests)
