"""Answers that stubs make up, and the check that none of them shapes a kernel."""
