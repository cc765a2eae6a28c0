# The manual as a site. `build-tools/docs` builds it.
site_name: cubinet
site_description: Compile Numba CUDA kernels ahead of time and ship them in a wheel
site_dir: build/site
hooks: [build-tools/site_hooks.py]
watch: [README.md]

# Under --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /source/

theme:
  name: material
  font: false # so that the pages ask no other host for anything
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: teal }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal }
extra_css: [site.css]

plugins:
  - search:
      separator: '[\s\-,:=\[\]()"`/.]+' # so that `replace_jit` finds `cuda.replace_jit()`

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # The same anchors as on GitHub.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

nav:
  - Home: index.md
  - Start:
      - start/first-wheel.md
      - start/running.md
  - Guides:
      - Writing kernels:
          - guides/declaring.md
          - guides/launching.md
          - guides/outputs.md
          - guides/pytorch.md
          - guides/jax.md
          - guides/ufuncs.md
          - guides/host-api.md
          - guides/tuning.md
          - guides/checking.md
          - guides/cmake-and-cpp.md
      - Shipping a library:
          - guides/backends.md
          - guides/migration.md
          - guides/recording.md
          - guides/editable.md
          - guides/publishing.md
      - At an HPC site:
          - guides/sites.md
          - guides/hpc.md
  - Concepts:
      - concepts/overview.md
      - concepts/architectures.md
      - concepts/cpu.md
      - concepts/optimizer.md
      - concepts/rewrites.md
      - concepts/serving.md
      - concepts/imports.md
      - concepts/cache.md
  - Reference:
      - reference/settings.md
      - reference/index.md
      - reference/differences.md
      - reference/limits.md
      - reference/tested.md
      - reference/glossary.md
      - Performance:
          - reference/performance/index.md
          - reference/performance/launch.md
          - reference/performance/kernels.md
          - reference/performance/tuning.md
          - reference/performance/check.md
          - reference/performance/run.md
          - reference/performance/libraries.md
          - reference/performance/stumpy.md
          - reference/performance/adoption.md
          - reference/performance/pytorch.md
          - reference/performance/jax.md
          - reference/performance/ufuncs.md
          - reference/performance/cpu.md
          - reference/performance/build.md
          - reference/performance/conformance.md
  - Contributing:
      - contributing.md
      - testing.md
