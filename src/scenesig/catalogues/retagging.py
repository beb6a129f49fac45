"""Which of a sidecar's tags a row replaces, and by what. Each tag is settled alone."""

from scenesig.catalogues.keywords import labels_under
from scenesig.catalogues.tags import Tag, detached
from scenesig.catalogues.xmp_packet import Packet
from scenesig.catalogues.xmp_record import XmpRecord, keyword_keys
from scenesig.labels.answers import Answer
from scenesig.labels.decisions import supersedes
from scenesig.labels.names import is_same_label, label_key
from scenesig.labels.results import Row
from scenesig.learning.head import is_none


class Retagging:
    """Changes a record by one row. `packet` holds the person's own keywords, and none of ours.

    Attributes
    ----------
    overruled
        The person's keywords under the group to which they have now said no elsewhere.
    """

    def __init__(self, record: XmpRecord, packet: Packet, row: Row) -> None:
        self.overruled: list[str] = []
        self._record = record
        self._row = row
        self._keys = keyword_keys(packet)
        self._categories = {*(row.basis.taught or ()), *row.tags()}
        self._tagging = record.tagging(packet, row.group)

    def apply(self, *, may_add: bool) -> list[tuple[Tag, Tag | None]]:
        """Return each new tag that is to be shown, with the one that it replaces."""
        row, tags = self._row, self._record.tags
        replaced: dict[str, Tag] = {}
        staying = []
        for tag in self._tagging.tags:
            del tags[tag.key()]
            if not tag.is_detached and not row.is_of(tag.content_id):
                of_earlier = detached(tag, self._tagging, self._categories)
                staying += of_earlier
                self._record.before |= {label_key(x.label) for x in of_earlier if x.is_keyword}
                replaced |= {} if of_earlier else {label_key(tag.label): tag}
            elif self._gives_way(tag):
                replaced |= {} if tag.is_detached else {label_key(tag.label): tag}
            else:
                staying.append(tag)
        tags |= {tag.key(): tag for tag in sorted(staying, key=lambda tag: tag.revision)}

        wanted = {label_key(x): Answer(x, True, 0) for x in row.tags() if may_add}
        wanted |= {label_key(x.label): x for x in row.corrections()}
        made = [
            self._new_tag(answer, replaced)
            for answer in wanted.values()
            if not any(self._bars(tag, answer) for tag in staying)
        ]
        tags |= {tag.key(): tag for tag in made}
        self._pass_on_former(replaced, made + staying)
        self._note_overruled()
        return [(x, replaced.get(label_key(x.label))) for x in made if x.is_keyword]

    def _gives_way(self, tag: Tag) -> bool:
        row = self._row
        if tag.is_detached:
            is_back = not tag.is_theirs and row.is_of(tag.content_id)
            return is_back and row.overrules(tag.label, tag.revision)
        if label_key(tag.label) in row.basis.dropped:
            return True
        if tag.is_touched:  # only an answer that has learnt of the person's change
            is_changed = bool(tag.gone or self._tagging.successor(tag, self._categories))
            return supersedes(row.revision_of(tag.label), tag.revision + is_changed)
        if self._is_renamed(tag):
            return bool(row.revision_of(tag.rejected)) and row.overrules(tag.rejected, tag.revision)
        return row.overrules(tag.label, tag.revision)

    def _is_renamed(self, tag: Tag) -> bool:
        """Until the examples follow a renamed keyword, a row knows it only by its old name."""
        return bool(tag.rejected) and not (tag.is_theirs or self._row.knows(tag.label))

    def _bars(self, tag: Tag, answer: Answer) -> bool:
        """Tell whether a tag that stays keeps a new one out."""
        is_same = is_same_label(tag.label, answer.label)
        if tag.is_detached:  # a tag that was removed before a crop stays off
            was_removed = is_same_label(tag.rejected, answer.label) or (is_same and not tag.is_yes)
            return tag.is_theirs and was_removed and not answer.revision
        if is_same or (self._is_renamed(tag) and is_same_label(tag.rejected, answer.label)):
            return True
        said = self._tagging.change_to(tag, self._categories) or tag.answers()
        return any(is_none(x.label) and x.revision > answer.revision for x in said)

    def _new_tag(self, answer: Answer, replaced: dict[str, Tag]) -> Tag:
        """It is theirs if it records what a person did in this sidecar."""
        row = self._row
        new = Tag(row.group, content_id=row.content_id, **answer._asdict())
        for old in replaced.values():
            said = self._tagging.change_to(old, self._categories)
            if _among(answer, said):
                new.is_theirs, new.rejected = True, old.label
            elif old.is_theirs and not said and _among(answer, old.answers()):
                new.is_theirs, new.rejected = True, old.rejected
        new.is_theirs |= _among(answer, self._tagging.additions(row.group, self._categories))
        return new

    def _pass_on_former(self, replaced: dict[str, Tag], lasting: list[Tag]) -> None:
        """Keep the names of the tags that go, which a catalogue may have copied into the photo."""
        by_key = {label_key(tag.label): tag for tag in lasting}
        for key, old in replaced.items() if lasting else ():
            heir = by_key.get(key, lasting[0])
            heir.former = sorted({*old.our_labels()} - {*heir.our_labels()} | {*heir.former})

    def _note_overruled(self) -> None:
        """A person's keyword stays when they say no to it, and must not count as a later yes."""
        row = self._row
        refused = {x for x in self._keys if row.revision_of(x) and not row.has(x)}
        said = (self._tagging.change_to(x, self._categories) for x in self._tagging.tags)
        news = [
            *(x for answers in said for x in answers),
            *self._tagging.additions(row.group, refused),
        ]
        refused -= {label_key(x.label) for x in news if x.revision > row.revision_of(x.label)}
        grouped = labels_under(row.group, self._tagging.keywords)
        self.overruled = [x for x in grouped if label_key(x) in refused - self._record.before]
        self._record.before |= refused


def _among(answer: Answer, answers: list[Answer]) -> bool:
    return answer.revision > 0 and any(
        is_same_label(x.label, answer.label) and x.is_yes == answer.is_yes for x in answers
    )
