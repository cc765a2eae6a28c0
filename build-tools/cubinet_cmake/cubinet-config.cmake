#[[
cubinet_add_module(<name>
                   [SOURCES <file>...]        kernel files, besides those in pyproject.toml
                   [ARCHITECTURES <arch>...]  in place of those in pyproject.toml
                   [PROJECT <dir>])           the folder of pyproject.toml; default PROJECT_SOURCE_DIR

Compiles the kernels of the Python module <name>, and installs it as a package. The extension's
target is <name> too. In the build tree the package is under ${CMAKE_CURRENT_BINARY_DIR}/modules.

A precompiled sdist carries a copy of this package, with each module's finished images in modules/.
]]

if(CMAKE_VERSION VERSION_LESS 3.21)
  message(FATAL_ERROR "cubinet needs CMake 3.21 or newer, and this is ${CMAKE_VERSION}.")
endif()
cmake_policy(VERSION 3.21...4.1)

if(NOT Python_EXECUTABLE)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
endif()
# Global, so that the function also works in a folder that did not find the package itself.
set_property(GLOBAL PROPERTY cubinet_python "${Python_EXECUTABLE}")

include("${CMAKE_CURRENT_LIST_DIR}/launcher.cmake")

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

  set(target "${name}")
  set(taken all clean help install preinstall package package_source test depend edit_cache
      rebuild_cache list_install_components ALL_BUILD ZERO_CHECK RUN_TESTS INSTALL PACKAGE Makefile
      cubinet_launcher cubinet_old_dl cubinet_old_pthread)
  if(NOT name MATCHES "^[A-Za-z0-9_.]+$" OR name IN_LIST taken)
    string(MAKE_C_IDENTIFIER "cubinet_${name}" target)  # CMake refuses these as names of targets
    string(MD5 digest "${name}")
    string(APPEND target "_${digest}")
  endif()
  string(REPLACE "." "/" folder "${name}")
  set(work "${CMAKE_CURRENT_BINARY_DIR}/cubinet/${name}")
  set(package "${CMAKE_CURRENT_BINARY_DIR}/modules/${folder}")

  # A module's name is absolute, whatever wheel.install-dir says.
  set(top ".")
  if(DEFINED SKBUILD_PLATLIB_DIR)
    set(top "${SKBUILD_PLATLIB_DIR}")
  endif()
  set(destination "${top}/${folder}")
  install(DIRECTORY "${package}/_startup/" DESTINATION "${top}" OPTIONAL)  # with replace_jit
  install(DIRECTORY "${package}/" DESTINATION "${destination}" FILES_MATCHING
          PATTERN "*.py" PATTERN "*.pyi" PATTERN "py.typed" PATTERN "inputs.json"
          PATTERN "__pycache__" EXCLUDE REGEX "/_startup$" EXCLUDE)

  set(precompiled FALSE)
  if(IS_DIRECTORY "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/modules")
    set(precompiled TRUE)
  endif()
  if(precompiled AND NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    message(FATAL_ERROR "This precompiled sdist builds on Linux only. On ${CMAKE_SYSTEM_NAME}, "
                        "install the project's pure wheel or its ordinary sdist.")
  endif()
  string(TOLOWER "$ENV{CUBINET_ARCHITECTURES}" wanted)
  if(NOT precompiled AND (wanted MATCHES "^[ ,;]*none[ ,;]*$" OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux"))
    set(machine any)
    _cubinet_write_pure()
    return()
  endif()

  _cubinet_target_machine(machine)
  add_library(${target} MODULE)
  if(precompiled)
    _cubinet_take_precompiled()
  else()
    _cubinet_compile_kernels()
  endif()
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so DEBUG_POSTFIX ""
    LIBRARY_OUTPUT_DIRECTORY "$<1:${package}/_runtime>")
  _cubinet_link_launcher(${target})
  install(TARGETS ${target} LIBRARY DESTINATION "${destination}/_runtime")
endfunction()

# The functions from here on are parts of cubinet_add_module, and read its variables.

# Sets `step`, the command that writes the module, and `generated`, the sources that it waits for.
function(_cubinet_step)
  list(TRANSFORM arg_ARCHITECTURES PREPEND "--architecture=" OUTPUT_VARIABLE options)
  set(generated "")
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    list(APPEND options "--source=${source}")
    get_source_file_property(is_generated "${source}" GENERATED)
    if(is_generated)
      list(APPEND generated "${source}")
    endif()
  endforeach()
  string(REGEX REPLACE "[; \t\r\n]+" "," configured "$ENV{CUBINET_ARCHITECTURES}")
  if(SKBUILD_STATE STREQUAL "editable")
    list(APPEND options --editable)
  endif()
  get_property(python GLOBAL PROPERTY cubinet_python)
  set(step "${python}" -P -m cubinet._packaging.cmake_step "--module=${name}"
      "--project=${arg_PROJECT}" "--work=${work}" "--package=${package}" "--machine=${machine}"
      "--build-tree=${CMAKE_BINARY_DIR}" "--configured-architectures=${configured}" ${options}
      PARENT_SCOPE)
  set(generated "${generated}" PARENT_SCOPE)
endfunction()

# A module with no extension, for the architecture `none` and for other systems than Linux.
function(_cubinet_write_pure)
  _cubinet_step()
  file(REMOVE_RECURSE "${package}")
  file(MAKE_DIRECTORY "${work}")
  add_custom_target(${target} ALL COMMAND ${step} --pure DEPENDS ${generated} USES_TERMINAL VERBATIM)
endfunction()

function(_cubinet_compile_kernels)
  _cubinet_step()

  # A kernel can capture what no list of files covers, such as a variable of the environment. So
  # each configuring, and with it each wheel, asks the compiler anew; its cache makes that quick.
  file(WRITE "${work}/configured" "")

  add_custom_command(
    OUTPUT "${work}/embedded.c"
    BYPRODUCTS "${work}/objects.rsp"
    COMMAND ${step}
    DEPENDS "${work}/configured" ${generated}
    DEPFILE "${work}/embedded.d"
    COMMENT "Compiling the kernels of ${name}"
    USES_TERMINAL VERBATIM)
  target_sources(${target} PRIVATE "${work}/embedded.c")
  target_link_options(${target} PRIVATE "@${work}/objects.rsp")
endfunction()

function(_cubinet_take_precompiled)
  set(module "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/modules/${name}")
  if(IS_DIRECTORY "${module}/any")
    set(machine any)
  elseif(NOT IS_DIRECTORY "${module}/${machine}")
    message(FATAL_ERROR "This sdist has no precompiled ${name} for ${machine}. Its `cpu` code is "
                        "for x86_64, aarch64 and ppc64le; any other host needs an sdist without it.")
  endif()
  file(COPY "${module}/package/" DESTINATION "${package}")
  _cubinet_files(objects "${module}/${machine}" "*.o")
  list(TRANSFORM objects PREPEND "${module}/${machine}/")
  target_sources(${target} PRIVATE "${module}/${machine}/embedded.c")
  target_include_directories(${target} PRIVATE "${module}")  # for .incbin
  target_link_options(${target} PRIVATE ${objects})
endfunction()
