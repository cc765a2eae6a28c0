"""Run numba-cuda's own tests through cubinet. See docs/reference/performance/conformance.md."""
