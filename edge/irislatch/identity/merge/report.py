"""What a merge did, and what it left out."""

from dataclasses import dataclass, field


@dataclass
class Conflict:
    subject: str
    message: str


@dataclass
class MergeReport:
    added: int = 0
    updated: int = 0
    erased: int = 0  # or dropped
    conflicts: list[Conflict] = field(default_factory=list)  # their templates were left out
    missing_since: int | None = None  # the export starts later than this store has read its source
    from_a_copy: bool = False  # two stores that began as copies of one file have been read
    purged: int = 0
    disputed_expiries: list[str] = field(default_factory=list)  # the IDs whom it shut out so
    damaged: list[str] = field(default_factory=list)  # in the backup

    @property
    def counts(self) -> str:
        counts = f"{self.added} added, {self.updated} updated, {self.erased} erased"
        return f"{counts}, {self.purged} purged" if self.purged else counts

    def __str__(self) -> str:
        lines = [self.counts]
        lines += [
            f"Conflict, left out: {each.subject!r}: {each.message}" for each in self.conflicts
        ]
        if self.disputed_expiries:
            names = ", ".join(map(repr, self.disputed_expiries))
            lines.append(
                f"Shut out, as kiosks differ on their expiry: {names}."
                " Set it again with `irislatch amend`, to let them in or to have them purged"
            )
        if self.damaged:
            lines.append(f"Damaged in the backup, so not restored: {', '.join(self.damaged)}")
        if self.missing_since is not None:
            lines.append(
                f"Earlier changes are missing: import an export since {self.missing_since}"
            )
        if self.from_a_copy:
            lines.append(
                "That store began as a copy of another, so they share a key: run"
                " `irislatch store rekey` there"
            )
        return "\n".join(lines)
