"""Run numba-cuda's own tests through cubinet. See docs/performance/conformance.md."""
