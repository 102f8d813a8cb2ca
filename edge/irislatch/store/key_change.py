"""Put a whole store under a changed key, inside the caller's transaction."""

from contextlib import suppress

from irislatch.store import absent, irises
from irislatch.store.bundles import Bundles
from irislatch.store.key import BrokenSeal, Key
from irislatch.store.records import Records
from irislatch.store.schema import new_id
from irislatch.store.tables import update_store_row

SEAL_SLOT_AGAIN = "UPDATE slots SET sealed = seal_again(sealed, ?) WHERE number = ?"
TAGS = {
    "people": "tag",
    "erasures": "tag",
    "absent": "tag",
    "conflicts": "their_tag",
    "lockouts": "tag",
    "api_keys": "digest",
}


def change_key(records: Records, new: Key) -> None:
    old = records.key
    database = records.database

    def seal_again(sealed: bytes, place: bytes) -> bytes:
        with suppress(BrokenSeal):  # it stays as damaged as it was
            return new.seal(old.unseal(sealed, place), place)
        return sealed

    database.create_function("seal_again", 2, seal_again)
    database.create_function("absent_place", 1, absent.place_of)
    database.create_function("carry_over", 1, lambda tag: new.carry_over(tag, old))
    database.executemany(SEAL_SLOT_AGAIN, database.execute("SELECT enrollment, slot FROM people"))
    templates = database.execute(
        "SELECT enrollment, id, eye, irises.slot FROM irises JOIN people ON people.number = person"
    )
    places = (
        (irises.place_of(enrollment, id, eye), slot) for enrollment, id, eye, slot in templates
    )
    database.executemany(SEAL_SLOT_AGAIN, places)
    database.execute("UPDATE erasures SET sealed = seal_again(sealed, CAST(id AS BLOB))")
    database.execute("UPDATE absent SET sealed = seal_again(sealed, absent_place(enrollment))")
    for name, column in TAGS.items():
        database.execute(f"UPDATE {name} SET {column} = carry_over({column})")
    Bundles(database, new).carry_over_from(records.bundles)
    # Copies of one disk share their ID as well as their key.
    update_store_row(database, key_fingerprint=new.fingerprint, id=new_id().hex())
    records.slots.has_erased = True  # the log still holds pages under the old key
    records.audit.record("store_key_set", detail=new.fingerprint.hex()[:8])
