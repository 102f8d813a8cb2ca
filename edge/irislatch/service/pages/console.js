import { byId, call, draw, keyFromLink, setText, steadyHints, watch } from "./shared.js";

const IDLE_MS = 10 * 60 * 1000;
const PAGE = 50;
const SIDES = ["left", "right"];

let key; // in memory only: closing or reloading the page signs out
let tab;
let visit = 0; // answers to an earlier tab or search are dropped
let idle;
let capturing = [];

const api = (method, path, query) => call(key, method, path, query);
const when = (time) => (time ? new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "never");

/** Strings among the children become text nodes, so users' text is never markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const row = (...cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, ...[cell ?? ""].flat())));

function notify(text, isError = false) {
  setText(byId("notice"), text);
  byId("notice").className = isError ? "error" : "";
}

const guarded = (action) => async (...given) => {
  try {
    await action(...given);
  } catch ({ status, message }) {
    status === 401 ? location.reload() : notify(message, true);
  }
};

function save(name, blob) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 1000);
}

async function fillTable(name, query, toRows, cursor) {
  const mine = (visit += 1);
  const page = await api("GET", name === "people" ? "subjects" : name, { ...query, cursor, limit: PAGE });
  if (mine !== visit) return;
  byId(`${name}-rows`)[cursor ? "append" : "replaceChildren"](...toRows(page));
  byId(`more-${name}`).hidden = !page.next;
  byId(`more-${name}`).onclick = guarded(() => fillTable(name, query, toRows, page.next));
}

function confirmErasure(subject) {
  const dialog = byId("confirm");
  setText(byId("question"), `Erase ${subject}?`);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((answer) => (dialog.onclose = () => answer(dialog.returnValue === "erase")));
}

function personRow({ subject, eyes, consent, expired, expires_at: expires, last_used_at: used, locked_for: wait }) {
  const id = encodeURIComponent(subject);
  const action = (label, work, className = "") =>
    element("button", { className, ariaLabel: `${label} ${subject}`, onclick: guarded(work) }, label);
  const change = async (path, done) => {
    await api("DELETE", `${path}/${id}`);
    notify(`${done} ${subject}`);
    await TABS.people();
  };
  const takeAway = async () => save("subject-data.json", new Blob([JSON.stringify(await api("GET", `subject-data/${id}`), null, 2)]));
  const valid = expires ? `until ${when(expires)}` : "valid";
  const status = element("span", { className: expired || wait ? "error" : "" }, expired ? "expired" : wait ? `locked for ${wait} s` : valid);
  return row(subject, eyes.join(", "), consent.notice ?? consent, when(used), status, [
    ...(wait ? [action("Unlock", () => change("lockouts", "Unlocked"))] : []),
    action("Export", takeAway),
    action("Erase", async () => (await confirmErasure(subject)) && change("subjects", "Erased"), "danger"),
  ]);
}

function showEye(side, text, quality) {
  setText(byId(`${side}-state`), text);
  if (quality !== undefined) byId(`${side}-quality`).value = quality;
}

const TABS = {
  async people() {
    await fillTable("people", { search: byId("search").value }, (page) => page.subjects.map(personRow));
    byId("nobody").hidden = byId("people-rows").hasChildNodes();
  },

  async enroll() {
    const mine = (visit += 1);
    const hintFor = steadyHints();
    byId("both-eyes").hidden = (await api("GET", "device")).camera_eyes < 2;
    watch(key, () => mine === visit, async (view, refusal) => {
      setText(byId("hint"), refusal?.message ?? view.camera_fault ?? hintFor(view));
      for (const [side, [done, quality]] of Object.entries(view?.enrolling ?? {})) {
        if (capturing.includes(side)) showEye(side, `Quality ${quality}, ${Math.round(100 * done)}% captured`, quality);
      }
      await draw(byId("preview"), view);
    });
  },

  audit: () =>
    fillTable("audit", {}, ({ entries }) => entries.map((e) => row(when(e.time), e.event, e.subject, e.outcome, e.actor, e.detail))),

  async health() {
    visit += 1;
    const device = await api("GET", "device");
    const facts = [
      ["Camera", device.camera_fault ?? (device.camera ? `${device.camera}: working` : "none is set"), device.camera_fault],
      ["Clock", device.clock === "right" ? "plausible" : `seems far ${device.clock}`, device.clock !== "right"],
      ["Free disk", `${device.free_megabytes.toLocaleString()} MB`, device.free_megabytes < 100],
      ["People enrolled", device.subjects.toLocaleString()],
      ["Backend", device.backend],
      ["Code ID", device.code_id],
      ["Machine", device.machine],
    ];
    const fact = ([name, value, isBad]) => element("div", {}, element("dt", {}, name), element("dd", { className: isBad ? "error" : "" }, value));
    byId("facts").replaceChildren(...facts.map(fact));
  },
};

const open = guarded(async (name) => {
  tab = name;
  notify("");
  for (const button of document.querySelectorAll("[data-tab]")) {
    button.ariaCurrent = button.dataset.tab === tab;
    byId(button.dataset.tab).hidden = button.dataset.tab !== tab;
  }
  await TABS[tab]();
});

async function capture(form, eye) {
  capturing = eye ? [eye] : SIDES;
  const asked = capturing;
  const buttons = form.querySelectorAll("button");
  notify("");
  for (const side of asked) showEye(side, "Looking…", 0);
  for (const button of buttons) button.disabled = true;
  try {
    const answer = await api("POST", "enroll", { ...Object.fromEntries(new FormData(form)), eye, camera: true });
    for (const side of asked) {
      const advice = answer.advice ?? answer.refused.find((each) => each.eye === side)?.advice;
      showEye(side, advice ? `Not stored. ${advice}` : answer.added ? "Stored" : "Already enrolled");
    }
    if (answer.outcome !== "retry") notify(`${answer.subject} is enrolled`);
  } catch (refusal) {
    for (const side of asked) showEye(side, "Not stored", 0);
    throw refusal;
  } finally {
    capturing = [];
    for (const button of buttons) button.disabled = false;
  }
}

async function signIn(given) {
  try {
    await call(given, "GET", "device");
  } catch ({ status, message }) {
    byId("sign-in").hidden = false;
    return setText(byId("sign-in-error"), [401, 403].includes(status) ? "That is not an admin key." : message);
  }
  key = given;
  [byId("sign-in").hidden, byId("console").hidden] = [true, false];
  stayAwake();
  byId("enrollment").reset();
  open("people");
}

function stayAwake() {
  clearTimeout(idle);
  if (key) idle = setTimeout(() => location.reload(), IDLE_MS);
}

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn(byId("admin-key").value.trim());
  event.target.reset();
};
byId("enrollment").onsubmit = (event) => {
  event.preventDefault();
  guarded(capture)(event.target, event.submitter.value);
};
byId("enrollment").onreset = () => SIDES.forEach((side) => showEye(side, "Not captured", 0));
byId("enrollment").elements.subject.oninput = () => (byId("agreed").checked = false); // consent is one person's
byId("search").oninput = guarded(TABS.people);
byId("download-audit").onclick = guarded(async () => save("audit.csv", await api("GET", "audit.csv")));
byId("sign-out").onclick = () => location.reload();
for (const button of document.querySelectorAll("[data-tab]")) button.onclick = () => open(button.dataset.tab);
for (const activity of ["pointerdown", "keydown"]) document.addEventListener(activity, stayAwake);

const linked = keyFromLink();
byId("sign-in").hidden = Boolean(linked);
if (linked) signIn(linked);
