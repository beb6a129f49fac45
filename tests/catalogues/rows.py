"""The rows that go into a catalogue, and the changes that come back."""

from scenesig.workflows import Row


def row(path, label, status="ok"):
    return Row(str(path), label, label, 0.9, status, "scene", "")


def actions(changes):
    return [change.action for change in changes]
