# A conda package from a precompiled sdist. Its build needs no cubinet, Numba or CUDA toolkit.
context:
  name: mylib
  version: "0.1.0"

package:
  name: ${{ name }}
  version: ${{ version }}

source:
  # For a published sdist, give its `url` and `sha256` instead.
  path: ../dist/${{ name }}-${{ version }}.tar.gz

build:
  number: 0
  skip: not linux
  script: python -m pip install . --no-deps --no-build-isolation --verbose

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ stdlib('c') }}
    - cmake >=3.21
    - ninja
  host:
    - python
    - pip
    - scikit-build-core >=1.1
    # Add setuptools or hatchling, with their plug-ins, if the project has kept one of them.
  run:
    - python

tests:
  - script:
      interpreter: python
      env:
        CUBINET_DEVICE: cpu
      content: |
        from array import array
        from mylib import axpy

        y = array("f", [10, 10])
        axpy(2.0, array("f", [1, 2]), y)
        assert y.tolist() == [12, 14]

about:
  summary: Kernels compiled ahead of time
  license: MIT
