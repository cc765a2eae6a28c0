"""The loader and launcher that every built wheel carries a copy of."""
