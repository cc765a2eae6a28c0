# NVIDIA's cuda.h and the real dlpack.h, from the wheels that the compiler brings.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -P "${CMAKE_CURRENT_SOURCE_DIR}/support/headers.py"
  OUTPUT_VARIABLE header_directories COMMAND_ERROR_IS_FATAL ANY)
include_directories(SYSTEM ${header_directories})

file(GLOB standin_sources CONFIGURE_DEPENDS standin/*.c)
add_library(standin SHARED ${standin_sources})
set_target_properties(standin PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/standin")
target_link_options(standin PRIVATE -pthread)

Python_add_library(producer MODULE USE_SABI 3.11 WITH_SOABI support/producer.c)
set_target_properties(producer PROPERTIES LIBRARY_OUTPUT_DIRECTORY modules)

# Compiles only if the launcher's own declarations agree with those headers.
add_library(declarations OBJECT runtime/declarations.c)

cubinet_add_module(launch_kernels
  SOURCES runtime/kernels/arguments.py runtime/kernels/launching.py
  ARCHITECTURES sm_80 sm_90 compute_75 cpu
  PROJECT runtime/kernels)
