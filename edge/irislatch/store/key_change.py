"""Put a whole store under a changed key, inside the caller's transaction."""

from contextlib import suppress

from irislatch.store import absent, irises
from irislatch.store.bundles import Bundles
from irislatch.store.key import BrokenSeal, Key
from irislatch.store.records import Records
from irislatch.store.schema import new_id
from irislatch.store.tables import tables, update_store_row

# Each sealed column, and how to find the place that its rows are bound to.
SEALED_AGAIN = [
    "UPDATE slots SET sealed = seal_again(sealed, owner) WHERE number IN (SELECT slot FROM people)",
    "UPDATE slots SET sealed = seal_again(sealed, iris_place(enrollment, id, eye))"
    " FROM irises JOIN people ON people.number = person WHERE slots.number = irises.slot",
    "UPDATE erasures SET sealed = seal_again(sealed, CAST(id AS BLOB))",
    "UPDATE absent SET sealed = seal_again(sealed, absent_place(enrollment))",
]
TAGS = {
    "people": "tag",
    "erasures": "tag",
    "absent": "tag",
    "lockouts": "tag",
    "api_keys": "digest",
}


def change_key(records: Records, new: Key) -> None:
    old = records.key
    db = tables(records.database)

    def seal_again(sealed: bytes, place: bytes) -> bytes:
        with suppress(BrokenSeal):  # it stays as damaged as it was
            return new.seal(old.unseal(sealed, place), place)
        return sealed

    records.database.create_function("seal_again", 2, seal_again)
    records.database.create_function("iris_place", 3, irises.place_of)
    records.database.create_function("absent_place", 1, absent.place_of)
    records.database.create_function("carry_over", 1, lambda tag: new.carry_over(tag, old))
    for statement in SEALED_AGAIN:
        db.execute(statement)
    for name, column in TAGS.items():
        db.execute(f"UPDATE {name} SET {column} = carry_over({column})")
    Bundles(records.database, new).carry_over_from(records.bundles)
    # Copies of one disk share their ID as well as their key.
    update_store_row(records.database, key_fingerprint=new.fingerprint, id=new_id().hex())
    records.slots.has_erased = True  # the log still holds pages under the old key
    records.audit.record("store_key_set", detail=new.fingerprint.hex()[:8])
