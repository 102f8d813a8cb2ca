import json
import re
import signal
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import httpx
import pytest

from helpers.serving import running
from helpers.stores import names
from irislatch.service import context, uploads


@pytest.fixture
def service(store, eye):
    with running(store) as service:
        service.verifier.enroll("s-1", eye(1), "left")
        yield service


def post(client, path, picture, **query):
    return client.post(f"/v1/{path}", params=query, content=picture.read_bytes())


def code_of(answer):
    assert set(answer.json()["error"]) == {"code", "message", "retry_after"}
    return answer.status_code, answer.json()["error"]["code"]


def test_a_subjects_whole_life(service, eye):
    admin, subject = service.admin, "../Zoë <b>/ 李?#%"
    path, files = quote(subject, safe=""), [("image", eye(2, n).read_bytes()) for n in (0, 1)]
    enrolled = admin.post(
        "/v1/enroll", data={"subject": f" {subject}", "eye": "L", "consent": "v1"}, files=files
    )
    assert (enrolled.json()["outcome"], enrolled.json()["added"]) == ("enrolled", 2)
    assert post(admin, "verify", eye(2, 2), subject=subject).json()["distance"] < 0.2
    assert post(service.verify, "identify", eye(2, 2)).json()["subject"] == subject
    assert admin.get(f"/v1/subjects/{path}").json()["consent"]["notice"] == "v1"
    assert admin.patch(f"/v1/subjects/{path}", params={"expires": "2020-01-01"}).json()["expired"]
    assert len(admin.get(f"/v1/subject-data/{path}").json()["irises"]) == 2
    first = admin.get("/v1/subjects", params={"limit": 1}).json()
    second = admin.get("/v1/subjects", params={"limit": 1, "cursor": first["next"]}).json()
    assert (second["subjects"][0]["subject"], second["next"]) == (subject, None)
    assert admin.get("/v1/subjects", params={"search": "zoE\u0308"}).json() == second
    assert subject in admin.get("/v1/audit.csv").text
    assert admin.delete(f"/v1/subjects/{path}").json()["outcome"] == "erased"
    assert code_of(admin.get(f"/v1/subjects/{path}")) == (404, "unknown_subject")
    assert "Zo" not in admin.get("/v1/audit").text + admin.get("/metrics").text


def test_a_retry_is_a_normal_answer(service, eye):
    shut = eye(1, openness=0)
    for path, query in (
        ("enroll", {"subject": "s-2"}),
        ("verify", {"subject": "s-1"}),
        ("identify", {}),
    ):
        answer = post(service.admin, path, shut, **query)
        assert (answer.status_code, answer.json()["outcome"]) == (200, "retry")
        assert answer.json()["advice"]
    files = {"left": shut.read_bytes(), "right": eye(2).read_bytes()}
    answer = service.admin.post("/v1/enroll?subject=s-2", files=files).json()
    assert (answer["outcome"], answer["eye"], answer["refused"][0]["eye"]) == (
        "partial",
        "right",
        "left",
    )


def test_compare_and_quality(service, eye):
    for other, outcome in (
        (eye(1, 1), "match"),
        (eye(2), "no_match"),
        (eye(1, openness=0), "retry"),
    ):
        answer = service.verify.post(
            "/v1/compare", files={"first": eye(1).read_bytes(), "second": other.read_bytes()}
        )
        assert (answer.json()["outcome"], "distance" in answer.json()) == (outcome, False)
    (found,) = post(service.verify, "quality", eye(1)).json()
    assert found["measures"]["iris_radius"] == pytest.approx(105, abs=3)


def test_every_call_needs_its_role(service):
    allowed = {"verify": "verify|identify|compare|quality", "kiosk": "kiosk/(view|attempt)"}
    paths = service.nobody.get("/openapi.json").json()["paths"]
    calls = [(method, path) for path in paths if path.startswith("/v1/") for method in paths[path]]
    assert len(calls) > 15
    for method, path in calls:
        assert code_of(service.nobody.request(method, path)) == (401, "unauthorized")
        assert (
            service.nobody.request(method, path, headers={"Authorization": "Bearer x"}).status_code
            == 401
        )
        for role, pattern in allowed.items():
            is_forbidden = getattr(service, role).request(method, path).status_code == 403
            assert is_forbidden != bool(re.fullmatch(f"/v1/({pattern})", path))


def test_a_revoked_key_stops_at_once(service, store, cli):
    added = json.loads(cli("keys", "add", "--role", "admin", "--store", store, "--json").out)
    headers = {"Authorization": f"Bearer {added['key']}"}
    assert service.nobody.get("/v1/subjects", headers=headers).status_code == 200
    assert added["key"] not in cli("keys", "list", "--store", store).out
    cli("keys", "revoke", added["name"], "--store", store)
    assert service.nobody.get("/v1/subjects", headers=headers).status_code == 401


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "other.example"}, "wrong_host"),
        ({"Host": "localhost.other.example:80"}, "wrong_host"),
        ({"Origin": "http://other.example"}, "wrong_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "wrong_origin"),
        ({"Origin": "null"}, "wrong_origin"),
        ({"Sec-Fetch-Site": "cross-site"}, "wrong_origin"),
    ],
)
def test_other_sites_can_do_nothing(service, headers, code):
    for path in ("/v1/subjects", "/health", "/kiosk"):
        assert code_of(service.admin.get(path, headers=headers)) == (403, code)


def test_a_verify_key_cannot_tell_who_is_enrolled(service, eye, clock):
    def history(subject):
        pictures = [eye(2), eye(2, openness=0), *[eye(2)] * 6]
        answers = [post(service.verify, "verify", picture, subject=subject) for picture in pictures]
        return [(each.status_code, each.text.replace(subject, "")) for each in answers]

    known = history("s-1")
    assert known == history("s-9")
    assert [status for status, _ in known] == [200] * 6 + [429] * 2
    assert "distance" not in known[0][1]
    assert "threshold" not in known[0][1]


def test_failures_bring_growing_delays_that_outlast_a_restart(store, eye, clock):
    def attempt(picture):
        return post(service.verify, "verify", picture, subject="s-1")

    with running(store) as service, ThreadPoolExecutor(12) as pool:
        service.verifier.enroll("s-1", eye(1))
        statuses = [answer.status_code for answer in pool.map(attempt, [eye(2)] * 12)]
        assert sorted(statuses) == [200] * 5 + [429] * 7
    with running(store) as service:
        for wait in (30, 60, 120, 240, 480, 900, 900):
            locked = attempt(eye(1, 1))
            assert (code_of(locked), locked.json()["error"]["retry_after"]) == (
                (429, "locked"),
                wait,
            )
            assert locked.headers["Retry-After"] == str(wait)
            clock.now += wait
            assert attempt(eye(2)).json()["outcome"] == "no_match"
        clock.now = 5  # a clock that jumps back must neither end the delay nor make it last years
        assert attempt(eye(1, 1)).json()["error"]["retry_after"] == 900
        clock.now += 900
        assert attempt(eye(1, 1)).json()["outcome"] == "match"
        assert [attempt(eye(2)).status_code for _ in range(6)] == [200] * 5 + [429]
        service.admin.delete("/v1/lockouts/s-1")
        assert attempt(eye(1, 1)).json()["outcome"] == "match"


def test_identify_is_rate_limited_but_bad_captures_are_free(store, eye):
    with running(store, identify_per_minute=2) as service:
        answers = [post(service.verify, "identify", eye(1, openness=n)) for n in (0, 0, 0, 1, 1, 1)]
    assert [answer.status_code for answer in answers] == [200] * 5 + [429]


def test_a_search_that_ends_in_a_retry_counts_against_the_rate(store, eye, monkeypatch):
    monkeypatch.setattr("irislatch.identity.probe.Probes.doubt", "interference")
    with running(store, identify_per_minute=1) as service:
        first, second = (post(service.verify, "identify", eye(1)) for _ in range(2))
    assert (first.json()["reason"], second.status_code) == ("interference", 429)


def test_errors_have_one_shape(service, eye, monkeypatch):
    admin, picture = service.admin, eye(1).read_bytes()
    monkeypatch.setattr(uploads, "MAX_BODY", len(picture))
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    assert [
        code_of(answer)
        for answer in (
            admin.post("/v1/verify?subject=s-1", content=b"text"),
            admin.post("/v1/verify?subject=s-1", content=b"P5 60000 60000 255\n"),
            admin.post("/v1/verify?subject=s-1", content=picture + b"."),
            admin.post("/v1/verify?subject=s-1", content=iter([picture, b"."])),
            admin.post("/v1/verify?subject=s-1", content=b"no form", headers=form),
            admin.post("/v1/verify?subject=s-1"),
            admin.post("/v1/verify", content=picture),
            admin.post("/v1/enroll?subject=s-2&expiers=2030-01-01", content=picture),
            admin.post("/v1/verify?subject=s-1", data={"subject": "s-2"}, files={"image": b"."}),
            admin.post("/v1/enroll?subject=s-2", content=picture),
            admin.post("/v1/identify?camera=true"),
            admin.get("/v1/nothing"),
        )
    ] == [
        *[(422, "unreadable_image")] * 2,
        *[(413, "too_large")] * 2,
        (400, "bad_request"),
        *[(422, "invalid")] * 4,
        (409, "conflict"),
        (409, "no_camera"),
        (404, "not_found"),
    ]
    service.app.state.service.calls += context.MAX_QUEUE
    assert code_of(admin.get("/v1/subjects")) == (503, "busy")


def test_docs_and_metrics_need_nothing_from_the_network(service, eye):
    links = re.findall(r'(?:src|href)="([^"]+)', service.nobody.get("/docs").text)
    assert {(link[0], service.nobody.get(link).status_code) for link in links} == {("/", 200)}
    post(service.verify, "verify", eye(1, 1), subject="s-1")
    assert 'decisions_total{kind="verify",outcome="match"} 1' in service.nobody.get("/metrics").text
    assert service.nobody.get("/health").json() == {"status": "ok", "camera": "none"}


def test_schemathesis_finds_no_fault(service, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"]
    options = ["--checks", f"{checks},response_schema_conformance,ignored_auth", "--seed", "1"]
    options += ["-n", "8", "-H", f"Authorization: Bearer {service.keys['admin']}"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "generated" in done.stdout) == (0, True), done.stdout[-6000:]


def test_init_is_repeatable_and_other_addresses_need_tls(cli, tmp_path):
    first = json.loads(cli("init", "--json").out)
    assert (set(first["keys"]), first["certificate"]) == ({"admin", "verify"}, None)
    assert "needs TLS" in cli("serve", "--host", "0.0.0.0").err
    assert json.loads(cli("init", "--tls", "--json").out)["keys"] == {}
    certificate = (tmp_path / "irislatch.db.crt").read_text()
    cli("init", "--tls")
    assert "is not for lobby.local" in cli("init", "--host-name", "lobby.local").err
    with running(
        tmp_path / "irislatch.db", ssl.create_default_context(cadata=certificate)
    ) as service:
        assert service.url.startswith("https")
        headers = {"Authorization": f"Bearer {first['keys']['admin']}"}
        assert service.nobody.get("/v1/subjects", headers=headers).json()["subjects"] == []


def test_the_service_answers_to_the_names_in_its_certificate(cli, tmp_path):
    assert [cli("init", "--host-name", "Lobby.example").code for _ in range(2)] == [0, 0]
    trust = ssl.create_default_context(cafile=tmp_path / "irislatch.db.crt")
    with running(tmp_path / "irislatch.db", trust) as service:
        for host, status in (("lobby.example", 200), ("other.example", 403)):
            assert service.nobody.get("/health", headers={"Host": host}).status_code == status


BODIES = [
    lambda options: {"params": options},
    lambda options: {"data": options},
    lambda options: {"json": options},
    lambda options: {"files": {name: (None, value) for name, value in options.items()}},
]


def test_options_count_wherever_they_are_sent(store, eye):
    with running(store, camera="demo:1") as service:
        for number in (1, 2):
            service.verifier.enroll(f"s-{number}", eye(number), "left")
        for year, sent in enumerate(BODIES, 2041):
            claim = service.kiosk.post("/v1/kiosk/attempt", **sent({"subject": "s-2"})).json()
            assert (claim["outcome"] == "match", claim["subject"]) == (False, "s-2")
            expiry = f"{year}-06-01T12:00Z"
            amended = service.admin.patch("/v1/subjects/s-1", **sent({"expires": expiry}))
            assert amended.json()["expires_at"].startswith(str(year))
            erased = service.admin.request("DELETE", "/v1/subjects/s-1", **sent({"eye": "right"}))
            assert code_of(erased) == (422, "invalid")
        for body in (b"subject=s-2", b"[" * 10_000, b"x" * 20_000):
            for kind in ("text/plain", "application/json"):
                headers = {"Content-Type": kind}
                refused = service.kiosk.post("/v1/kiosk/attempt", content=body, headers=headers)
                assert code_of(refused) == (422, "invalid")
        assert code_of(service.admin.patch("/v1/subjects/s-1")) == (422, "invalid")


def test_one_command_keeps_kiosks_in_step(cli, eye, tmp_path):
    cli("store", "site-key", key := tmp_path / "site.key")
    cli("init", "--tls", "--store", "b.db")
    trust = ssl.create_default_context(cafile=tmp_path / "b.db.crt")
    with (
        running(tmp_path / "a.db", site_key=key) as a,
        running(tmp_path / "b.db", trust, site_key=key) as b,
    ):
        entry = '[[kiosk]]\nurl = "{}"\nkey = "{}"\n'
        listed = entry.format(a.url, a.keys["admin"]) + entry.format(b.url, b.keys["admin"])
        (tmp_path / "kiosks.toml").write_text(f'{listed}certificate = "b.db.crt"\n')
        sync = ["store", "sync", "kiosks.toml", "--site-key", key]
        a.verifier.enroll("from-a", eye(1))
        b.verifier.enroll("from-b", eye(2))
        assert cli(*sync).code == 0
        assert names(a.verifier) == names(b.verifier) == ["from-a", "from-b"]
        b.verifier.erase("from-a")
        (tmp_path / "kiosks.toml").write_text(
            f'{entry.format(a.url, "wrong")}{listed}certificate = "b.db.crt"'
        )
        result = cli(*sync)
        assert (result.code, "401" in result.out, names(a.verifier)) == (2, True, ["from-b"])


def test_the_demo_serves_and_leaves_nothing_behind(tmp_path):
    command = [sys.executable, "-m", "irislatch", "serve", "--demo", "--port", "0"]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            started = "".join(server.stdout.readline() for _ in range(3))
            url, key = re.search(r"(http\S+)/console#key=(\S+)", started).groups()
            headers = {"Authorization": f"Bearer {key}"}
            answer = httpx.post(
                f"{url}/v1/identify?camera=true", headers=headers, trust_env=False, timeout=60
            )
            assert answer.json()["outcome"] in ("match", "no_match", "retry")
        finally:
            server.send_signal(signal.SIGTERM)
        assert (server.communicate(), server.returncode) == (("", ""), 0)
    assert not (tmp_path / re.search(r"Serving (\S+)", started)[1]).parent.exists()
    assert list(tmp_path.iterdir()) == []
