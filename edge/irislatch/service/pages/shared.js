// What both screens need: calling the service, and drawing the camera.

export const byId = (id) => document.getElementById(id);
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

const HINTS = {
  no_eye: "Look into the camera",
  iris_too_small: "Come closer",
  iris_cut_off: "Move to the middle",
  eye_covered: "Open your eye wider",
  blurred: "Hold still",
};
const HINT_MS = 500; // a hint stays long enough to be read
const FRAME_MS = 60;

export class Refusal extends Error {
  constructor(status, { code, message, retry_after: retryAfter }) {
    super(message);
    Object.assign(this, { status, code, retryAfter });
  }
}

export async function call(key, method, path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  const headers = { Authorization: `Bearer ${encodeURIComponent(key)}` };
  const answer = await fetch(`/v1/${path}?${new URLSearchParams(given)}`, { method, headers }).catch(() => {
    throw new Refusal(0, { code: "offline", message: "The service does not answer" });
  });
  if (!answer.ok) throw new Refusal(answer.status, (await answer.json()).error);
  return answer.headers.get("content-type").includes("json") ? answer.json() : answer.blob();
}

/** A key in the link's fragment, which then leaves the address bar and the history. */
export function keyFromLink() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key) history.replaceState(null, "", location.pathname);
  return key;
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text; // or a screen reader repeats it
}

export function steadyHints() {
  let [hint, since] = ["", -Infinity];
  return (view) => {
    const isBlinkDue = view.asks_for_blink && [null, "no_eye", "eye_covered"].includes(view.flaw);
    const wanted = isBlinkDue ? "Please blink" : HINTS[view.flaw] ?? (view.image ? "Hold still" : HINTS.no_eye);
    if (wanted !== hint && performance.now() - since > HINT_MS) [hint, since] = [wanted, performance.now()];
    return hint;
  };
}

/** Polls the camera while `isWanted`. `show` gets each view, or null and the refusal. */
export async function watch(key, isWanted, show) {
  while (isWanted()) {
    const pause = sleep(FRAME_MS);
    await call(key, "GET", "kiosk/view").then(show, (refusal) => show(null, refusal).then(() => sleep(1000)));
    await pause;
  }
}

/** Mirrored, as people expect of their own picture. */
export async function draw(canvas, view) {
  const pen = canvas.getContext("2d");
  if (!view?.image) return pen.clearRect(0, 0, canvas.width, canvas.height);
  const picture = Object.assign(new Image(), { src: view.image });
  await picture.decode();
  const width = (canvas.width = 2 * picture.width);
  canvas.height = 2 * picture.height;
  pen.setTransform(-1, 0, 0, 1, width, 0);
  pen.drawImage(picture, 0, 0, width, canvas.height);
  pen.lineWidth = width / 140;
  pen.strokeStyle = getComputedStyle(canvas).getPropertyValue(view.flaw ? "--warn" : "--accent");
  for (const iris of view.irises) {
    pen.beginPath();
    pen.arc(...iris.map((share) => share * width), 0, 2 * Math.PI);
    pen.stroke();
  }
}
