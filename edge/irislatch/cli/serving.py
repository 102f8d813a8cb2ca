"""Commands that set a device up and serve it."""

from dataclasses import asdict
from typing import Annotated

import typer

from irislatch.cli.options import AsJson, BundleName, CameraSpec, StorePath
from irislatch.cli.output import report, table
from irislatch.cli.setup import load_settings, open_store, open_verifier

keys = typer.Typer(help="Add, list and revoke API keys.", no_args_is_help=True)


def init(
    tls: Annotated[
        bool, typer.Option("--tls", help="Also make a self-signed certificate.")
    ] = False,
    host_name: Annotated[
        list[str] | None, typer.Option(help="A name or address for the certificate. Repeat it.")
    ] = None,
    bundle: BundleName = None,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Set a device up: its store, first keys and certificate. Running it again is harmless."""
    from irislatch.service.certificate import ensure_certificate
    from irislatch.service.tls import base_url, find

    settings = load_settings(store=store, bundle=bundle)
    settings.store.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if tls or host_name:
        ensure_certificate(settings, host_name or ())
    with open_verifier(settings) as verifier:
        secrets = verifier.admin.set_up()
    pair = find(settings)
    certificate = str(pair.certificate) if pair else None
    url = base_url(settings)
    lines = [
        f"Store: {verifier.store.path}",
        f"Its key, of which to keep a copy: {verifier.store.key_file}",
    ]
    if certificate:
        lines.append(f"Certificate: {certificate}")
    lines += [f"API key for {role}, shown only now: {secret}" for role, secret in secrets.items()]
    trust = f" --cacert {certificate}" if certificate else ""
    admin = secrets.get("admin", "KEY")
    lines += [
        "\nNext: irislatch serve" + (f" --store {store}" if store else ""),
        f"Then: curl{trust} -H 'Authorization: Bearer {admin}' {url}/v1/subjects",
    ]
    data = {"store": str(verifier.store.path), "keys": secrets, "certificate": certificate}
    report(as_json, data, "\n".join(lines))


def serve(
    port: Annotated[int | None, typer.Option(help="[default: 8470]")] = None,
    host: Annotated[str | None, typer.Option(help="Any but loopback needs TLS.")] = None,
    camera: CameraSpec = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="A scratch store and the demo camera.")
    ] = False,
    store: StorePath = None,
) -> None:
    """Serve the REST API, the kiosk screen and the operator's console."""
    from irislatch.service.demo import serve_demo
    from irislatch.service.server import serve

    settings = load_settings(store=store, port=port, host=host, camera=camera)
    if not settings.liveness:
        typer.echo("Warning: liveness is off, so a picture of an eye passes for the eye.", err=True)
    if demo:
        return serve_demo(settings)
    with open_verifier(settings) as verifier:
        return serve(verifier, settings)


@keys.command()
def add(
    role: Annotated[str, typer.Option(metavar="admin|verify|kiosk")] = "verify",
    name: Annotated[str | None, typer.Option(help="For the audit log, and for revoking.")] = None,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Make a key, and print it for the only time."""
    with open_store(store) as verifier:
        key, secret = verifier.admin.add_key(role, name)
    typer.echo(f"Added {key.name} to {verifier.store.path}. Its key is shown only now:", err=True)
    report(as_json, {"key": secret, **asdict(key)}, secret)


@keys.command("list")
def list_(store: StorePath = None, as_json: AsJson = False) -> None:
    """List the keys' names and roles."""
    with open_store(store) as verifier:
        found = list(map(asdict, verifier.admin.keys()))
    rows = [list(key.values()) for key in found]
    report(as_json, found, table(["Name", "Role", "Created"], rows))


@keys.command()
def revoke(
    name: Annotated[str, typer.Argument()], store: StorePath = None, as_json: AsJson = False
) -> None:
    """Revoke a key. It holds at once, in a running service too."""
    with open_store(store) as verifier:
        verifier.admin.revoke_key(name)
    report(as_json, {"outcome": "revoked", "name": name}, f"Revoked {name}")
