"""The keys that may call the service, and the store's own."""

from irislatch.identity.admin.base import AdminBase
from irislatch.store.api_keys import ApiKey
from irislatch.store.key import Key
from irislatch.store.key_change import change_key


class KeyAdmin(AdminBase):
    def set_up(self) -> dict[str, str]:
        """Make the store and its first keys. Returns their secrets, or nothing if it has keys."""
        with self._store.reading() as records:
            bundle = self._encoders.current(records).bundle
        with self._store.writing(self._actor) as records:
            if not records.bundles.current():
                records.bundles.keep(bundle)
            roles = () if records.api_keys.all() else ("admin", "verify")
            return {role: records.api_keys.add(role, role)[1] for role in roles}

    def add_key(self, role: str, name: str | None = None) -> tuple[ApiKey, str]:
        """Returns the key's secret, for the only time. It makes the store if there is none."""
        with self._store.writing(self._actor) as records:
            return records.api_keys.add(role, name)

    def keys(self) -> list[ApiKey]:
        self._store.require_exists()
        with self._store.reading() as records:
            return records.api_keys.all()

    def revoke_key(self, name: str) -> None:
        with self._writing() as records:
            records.api_keys.revoke(name)

    def rekey(self) -> None:
        """The key file is written first, and opens the store before and after."""
        with self._writing() as records:
            new = Key.load(self._store.key_file).changed()
            new.save(self._store.key_file.resolve(), replace=True)
            change_key(records, new)
