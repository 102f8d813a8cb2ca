import { byId, call, draw, keyFromLink, setText, sleep, steadyHints, watch } from "./shared.js";

const RESULT_MS = 3000;
const TYPING_MS = 20000; // a half-typed ID must not wait for the next person
const KEY = "irislatch-kiosk-key";

const screen = byId("kiosk");
const hintFor = steadyHints();
let canIdentify = false;
let isOutOfOrder = false;
let timer;

const key = () => localStorage.getItem(KEY);
const state = () => screen.dataset.state;

function say(headline, detail = "") {
  setText(byId("headline"), headline);
  setText(byId("detail"), detail);
}

function show(next, headline, detail, lasting) {
  clearTimeout(timer);
  screen.dataset.state = next;
  screen.classList.remove("bright");
  say(headline, detail);
  if (next !== "typing") byId("subject").value = "";
  if (next !== "looking") draw(byId("preview"), null);
  if (lasting) timer = setTimeout(reset, lasting);
}

function reset() {
  isOutOfOrder = false;
  show("looking", "Look into the camera");
}

function askForId() {
  show("typing", "Enter your ID", "Then look into the camera.", TYPING_MS);
  byId("subject").focus();
}

function showResult({ outcome, subject, advice, door, missing_eye: missingEye }) {
  const note = missingEye ? ` Your ${missingEye} eye was not seen.` : "";
  if (door === "failed") show("trouble", "The door did not open", "You were recognized. Please ask for help.", 2 * RESULT_MS);
  else if (outcome === "match") show("match", "Welcome", subject + note, RESULT_MS);
  else if (outcome === "no_match") show("no_match", "Not recognized", (advice ?? "Step back and try again.") + note, RESULT_MS);
  else show("trouble", "Please try again", advice, RESULT_MS);
}

function showRefusal({ status, code, retryAfter }) {
  if (status === 401) return unpair();
  if (retryAfter) return show("trouble", "Too many attempts", `Try again in ${retryAfter} seconds.`, RESULT_MS);
  if (code === "invalid") return show("trouble", "That is not an ID", "", RESULT_MS);
  if (code === "camera_busy") return show("trouble", "One moment, please", "The camera is in use.", RESULT_MS);
  const detail = code.includes("camera") ? "The camera is not working." : "The service is not working.";
  show("trouble", "Out of order", `${detail} Please ask for help.`, code === "store_unavailable" && RESULT_MS);
  isOutOfOrder = true;
}

async function showView(view, refusal) {
  if (refusal || view.camera_fault) return showRefusal(refusal ?? { code: "camera_unavailable" });
  if (isOutOfOrder) reset();
  canIdentify = view.can_identify;
  if (state() === "looking" && !canIdentify) return say("Welcome", "Enter your ID to begin.");
  if (state() !== "looking" && state() !== "claimed") return;
  const isDone = state() === "looking" && view.presence === "answered";
  screen.classList.toggle("bright", view.asks_for_blink); // light makes a pupil narrow
  say(isDone ? "Please step back" : hintFor(view));
  byId("preview").classList.toggle("wide", view.irises.length > 1);
  await draw(byId("preview"), isDone ? null : view);
}

/** Each call waits for someone new. The service, not this page, keeps one stay to one attempt. */
async function identifyVisitors() {
  while (key()) {
    if (state() === "looking" && canIdentify) {
      try {
        const answer = await call(key(), "POST", "kiosk/attempt");
        const isWanted = answer.outcome === "match" ? state() !== "claimed" : state() === "looking";
        if (isWanted && answer.reason !== "no_eye") showResult(answer);
      } catch (refusal) {
        if (state() === "looking" && refusal.code !== "camera_busy") showRefusal(refusal);
        await sleep(400);
      }
    }
    await sleep(50);
  }
}

function start() {
  byId("pairing").hidden = Boolean(key());
  screen.hidden = !key();
  if (!key()) return byId("admin-key").focus();
  reset();
  watch(key(), key, showView);
  identifyVisitors();
}

function unpair() {
  localStorage.removeItem(KEY);
  location.reload();
}

byId("pairing").onsubmit = async (event) => {
  event.preventDefault();
  const adminKey = byId("admin-key").value.trim();
  event.target.reset();
  try {
    localStorage.setItem(KEY, (await call(adminKey, "POST", "kiosk/pair")).key);
    start();
  } catch ({ status, message }) {
    setText(byId("pairing-error"), [401, 403].includes(status) ? "That is not an admin key." : message);
  }
};

byId("claim").onsubmit = (event) => {
  event.preventDefault();
  const subject = byId("subject").value;
  show("claimed", "Look into the camera");
  call(key(), "POST", "kiosk/attempt", { subject }).then(showResult, showRefusal);
};

for (const label of [..."123456789-0", "⌫"]) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: label });
  if (label === "⌫") button.ariaLabel = "Delete";
  button.onclick = () => {
    const field = byId("subject");
    field.value = label === "⌫" ? [...field.value].slice(0, -1).join("") : field.value + label;
    field.oninput();
  };
  byId("keypad").append(button);
}

byId("subject").oninput = () => {
  clearTimeout(timer);
  timer = setTimeout(reset, TYPING_MS);
};
byId("use-id").onclick = askForId;
byId("cancel").onclick = reset;
document.onkeydown = ({ key: pressed, ctrlKey, metaKey }) => {
  if (screen.hidden || ctrlKey || metaKey) return;
  if (pressed === "Escape" && state() === "typing") reset();
  else if (/^\S$/u.test(pressed) && !isOutOfOrder && !["typing", "claimed"].includes(state())) askForId();
};

const linked = keyFromLink();
if (linked) {
  // An admin key in the link is traded for a kiosk's, so that the screen never keeps one.
  const paired = await call(linked, "POST", "kiosk/pair").catch(({ status }) => status === 403 && { key: linked });
  if (paired) localStorage.setItem(KEY, paired.key);
}
start();
