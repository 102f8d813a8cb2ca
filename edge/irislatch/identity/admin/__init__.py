"""What an operator does with a store, besides enrolling and deciding. Each job has its file."""

from irislatch.identity.admin.keys import KeyAdmin
from irislatch.identity.admin.records import RecordAdmin
from irislatch.identity.admin.subjects import SubjectAdmin
from irislatch.identity.admin.thresholds import Thresholds
from irislatch.identity.admin.transfers import TransferAdmin
from irislatch.identity.admin.upgrades import UpgradeAdmin


class Admin(SubjectAdmin, KeyAdmin, RecordAdmin, TransferAdmin, UpgradeAdmin):
    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(self._store, self._index, self._encoders, self._actor)
