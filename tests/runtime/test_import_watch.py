"""The hook waits for the program to import a module."""

import importlib
import importlib.util
import sys

from cubinet_runtime.jit.imports import when_imported


def test_each_watcher_is_called_once_around_the_import_and_not_for_a_search(tmp_path, monkeypatch):
    (tmp_path / "awaited.py").write_text("import sys; sys.events.append('running')")
    events, finders = [], list(sys.meta_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "events", events, raising=False)
    when_imported("awaited", lambda: events.append("first"), lambda: events.append("before"))
    when_imported("awaited", lambda: events.append("second"))
    assert importlib.util.find_spec("awaited") and not events
    importlib.import_module("awaited")
    when_imported("awaited", lambda: events.append("late"))
    del sys.modules["awaited"]
    assert events == ["before", "running", "first", "second", "late"]
    assert sys.meta_path == finders
