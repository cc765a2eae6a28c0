#[[
cubinet_add_module(<name>
                   [SOURCES <file>...]        kernel files, besides those in pyproject.toml
                   [ARCHITECTURES <arch>...]  in place of those in pyproject.toml
                   [PROJECT <dir>])           the folder of pyproject.toml; default PROJECT_SOURCE_DIR

Compiles the kernels of the Python module <name>, and installs it as a package. The extension's
target is <name> too. In the build tree the package is under ${CMAKE_CURRENT_BINARY_DIR}/modules.
]]

if(CMAKE_VERSION VERSION_LESS 3.26)
  message(FATAL_ERROR "cubinet needs CMake 3.26 or newer, and this is ${CMAKE_VERSION}.")
endif()
cmake_policy(VERSION 3.26...4.1)

include(CMakeFindDependencyMacro)
find_dependency(Python 3.11 COMPONENTS Interpreter Development.SABIModule)

function(cubinet_add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PROJECT" "SOURCES;ARCHITECTURES")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "cubinet_add_module(${name}): unknown argument "
                        "'${arg_UNPARSED_ARGUMENTS}'. It takes SOURCES, ARCHITECTURES and PROJECT.")
  endif()
  if(NOT CMAKE_C_COMPILER_LOADED)
    message(FATAL_ERROR "cubinet_add_module(${name}) needs C: write project(... LANGUAGES C).")
  endif()
  if(NOT DEFINED arg_PROJECT)
    set(arg_PROJECT "${PROJECT_SOURCE_DIR}")
  endif()
  cmake_path(ABSOLUTE_PATH arg_PROJECT NORMALIZE)

  execute_process(
    COMMAND "${Python_EXECUTABLE}" -P -c "import cubinet_runtime; print(cubinet_runtime.__file__)"
    OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(GET runtime PARENT_PATH runtime)
  file(GLOB_RECURSE launcher "${runtime}/native/*.c")
  file(GLOB_RECURSE inputs "${runtime}/*.py" "${runtime}/*.pyi")
  if(EXISTS "${arg_PROJECT}/pyproject.toml")
    list(APPEND inputs "${arg_PROJECT}/pyproject.toml")
  endif()

  string(REPLACE "." "/" folder "${name}")
  set(work "${CMAKE_CURRENT_BINARY_DIR}/cubinet/${name}")
  set(package "${CMAKE_CURRENT_BINARY_DIR}/modules/${folder}")
  list(TRANSFORM arg_ARCHITECTURES PREPEND "--architecture=" OUTPUT_VARIABLE options)
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    list(APPEND options "--source=${source}")
  endforeach()
  # The variable decides the images, so a build tree that is used again must see it change.
  file(CONFIGURE OUTPUT "${work}/environment" CONTENT "$ENV{CUBINET_ARCHITECTURES}" @ONLY)

  add_custom_command(
    OUTPUT "${work}/embedded.c"
    BYPRODUCTS "${work}/objects.rsp"
    COMMAND "${Python_EXECUTABLE}" -P -m cubinet._cmake_step "--module=${name}"
            "--project=${arg_PROJECT}" "--work=${work}" "--package=${package}" ${options}
    DEPENDS ${inputs} "${work}/environment"
    DEPFILE "${work}/embedded.d"
    COMMENT "Compiling the kernels of ${name}"
    USES_TERMINAL VERBATIM)

  # Target names are ASCII, and module names need not be.
  string(REGEX REPLACE "[^A-Za-z0-9_.]" "_" target "${name}")
  add_library(${target} MODULE "${work}/embedded.c" ${launcher})
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
    LIBRARY_OUTPUT_DIRECTORY "$<1:${package}/_runtime>"
    C_STANDARD 11 C_VISIBILITY_PRESET hidden)
  target_include_directories(${target} PRIVATE "${runtime}/native")
  target_compile_definitions(${target} PRIVATE Py_LIMITED_API=0x030B0000)
  target_compile_options(${target} PRIVATE
    -pthread -ffunction-sections -fdata-sections
    "-ffile-prefix-map=${runtime}=cubinet_runtime" "-ffile-prefix-map=${work}=.")
  target_link_options(${target} PRIVATE
    -pthread "@${work}/objects.rsp" -Wl,--gc-sections -Wl,-z,noexecstack
    "SHELL:-Xlinker \"--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map\"")
  target_link_libraries(${target} PRIVATE Python::SABIModule ${CMAKE_DL_LIBS} m)

  install(DIRECTORY "${package}/" DESTINATION "${folder}" FILES_MATCHING
          PATTERN "*.py" PATTERN "*.pyi" PATTERN "py.typed" PATTERN "__pycache__" EXCLUDE)
  install(TARGETS ${target} LIBRARY DESTINATION "${folder}/_runtime")
endfunction()
