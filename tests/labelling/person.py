"""Someone who knows each picture's category by its name."""

from pathlib import Path

from scenesig.labels.examples import list_examples
from tests.processes import wait_until


def numbers(session, kind):
    return [at for at, path in enumerate(session.indexer.paths) if Path(path).name.startswith(kind)]


def teach(session, *kinds, count=10):
    for kind in kinds:
        session.answer("start", kind, numbers(session, kind)[:count], [], [])


def answer(session, kind, tag):
    """Answer a question truly, and return its cards."""
    cards = wait_until(lambda: session.state() and session.question(kind, tag)["cards"])
    yes, no = ([x["id"] for x in cards if x["name"].startswith(tag) == y] for y in (True, False))
    session.answer(kind, tag, yes, no, [])
    return cards


def learnt(session):
    """Return each tag's summary, once the model has learnt from all answers."""
    wait_until(lambda: not session.state()["isLearning"])
    return {tag["name"]: tag for tag in session.state()["tags"]}


def written(session, **choices):
    choices = {
        "output": "tags",
        "folder": "",
        "group": "Scene",
        "plan": "",
        "force": False,
    } | choices
    first = session.write(choices)
    return session.write(choices | {"plan": first["plan"]}) if "plan" in first else first


def saved(table="labels.csv"):
    """Return the table's answers as any other command reads them."""
    decisions = list_examples(table).decisions if Path(table).exists() else []
    return {(Path(x.path).name, x.label): x.is_yes for x in decisions}
