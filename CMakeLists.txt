cmake_minimum_required(VERSION 3.26)
project(pineugode LANGUAGES NONE)

option(PINEUGODE_CUDA "Build the CUDA kernels if nvcc is found" ON)
set(PINEUGODE_SANITIZE "" CACHE STRING "For tests: address, or thread (which adds the GPU emulator)")

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  message(WARNING "No C++ compiler was found: installing only the slower PyTorch fallback.")
  return()
endif()
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(PINEUGODE_SANITIZE)
  add_compile_options(-fsanitize=${PINEUGODE_SANITIZE} -O$<STREQUAL:${PINEUGODE_SANITIZE},thread> -g1)
  add_link_options(-fsanitize=${PINEUGODE_SANITIZE})
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_pineugode_kernels NO_EXTRAS csrc/bindings.cpp)
target_include_directories(_pineugode_kernels PRIVATE csrc)
# Outside the package, so that it is also found when a checkout shadows the installed sources.
install(TARGETS _pineugode_kernels LIBRARY DESTINATION .)

# xsimd has no wheel of its own; pythran's carries it.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "from importlib.util import find_spec; print(find_spec('pythran').submodule_search_locations[0])"
  OUTPUT_VARIABLE xsimd_parent OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

# Compiles the kernels for one target, narrow and wide, with any further arguments as its flags.
function(add_kernels target source)
  foreach(name ${target} ${target}_wide)
    add_library(${name} OBJECT ${source})
    target_include_directories(${name} PRIVATE csrc)
    target_include_directories(${name} SYSTEM PRIVATE "${xsimd_parent}")
    target_compile_definitions(${name} PRIVATE PINEUGODE_TARGET=${name}
                               PINEUGODE_WIDE=$<STREQUAL:${name},${target}_wide>)
    target_compile_options(${name} PRIVATE ${ARGN})
    target_link_libraries(_pineugode_kernels PRIVATE ${name})
  endforeach()
  target_compile_definitions(_pineugode_kernels PRIVATE PINEUGODE_HAS_${target})
endfunction()

# The baseline links first, so inline library code that the targets share is its copy.
# GCC 12 wrongly finds uninitialised values in its own AVX-512 header.
set(cpu_flags -ffp-contract=fast -fno-math-errno -Wall -Wextra -Wno-maybe-uninitialized -Wno-uninitialized
              -Wno-psabi)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT PINEUGODE_SANITIZE)
  # Interleaves independent chains of instructions, which GCC leaves to an x86 processor by default.
  list(APPEND cpu_flags -fschedule-insns -fsched-pressure)
endif()
add_kernels(baseline csrc/device/cpu_launch.cpp ${cpu_flags})
if(PINEUGODE_SANITIZE STREQUAL "thread")
  add_kernels(emulator tests/emulator/emulator.cpp)
  set_target_properties(emulator emulator_wide PROPERTIES CXX_STANDARD 20)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(avx2 csrc/device/cpu_launch.cpp ${cpu_flags} -mavx2 -mfma)
  add_kernels(avx512 csrc/device/cpu_launch.cpp ${cpu_flags} -mavx512f -mfma)
endif()

if(PINEUGODE_CUDA)
  check_language(CUDA)
endif()
if(PINEUGODE_CUDA AND CMAKE_CUDA_COMPILER)
  # Machine code for Turing to Hopper (80's serves 86 and 89), and PTX that the driver compiles for anything newer.
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  endif()
  set(CMAKE_CUDA_STANDARD 17)
  set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static) # so that the module imports without a driver
  enable_language(CUDA)
  add_kernels(cuda csrc/device/cuda_launch.cu --threads=0)
  # A target takes the settings above only when it is made, and the module is older than they are.
  add_library(cuda_host OBJECT csrc/device/cuda_host.cu)
  target_include_directories(cuda_host PRIVATE csrc)
  target_link_libraries(_pineugode_kernels PRIVATE cuda_host)
else()
  message(STATUS "Building without the CUDA kernels.")
endif()
