"""Import the author's code, with stubs for what a build lacks."""
