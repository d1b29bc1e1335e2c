// The player. Every number that it shows was worked out in Python, and comes as text.
const { frames, nodes } = JSON.parse(byId("story").textContent);
const slider = byId("slider");
const following = byId("follow");
const boxes = all(".node");
const edges = all(".edge", graph);
const cards = all(".card");
// Each box with the node that it stands for, its lines of text, and its value as Python drew it.
const slots = boxes.map((box) => {
  const [, value, grad] = all("text", box);
  return { box, key: box.dataset.node, value, grad, trueValue: value.textContent };
});
const wires = edges.map((edge) => ({ edge, key: edge.dataset.edge, head: byId(edge.dataset.to) }));
const last = frames.length - 1;
const turn = frames.findIndex((frame) => frame.phase === "Backward");
let at = 0; // the frame on show
let chosen = null; // the box that the reader picked
let nudge = null;
let timer = null; // while it plays by itself

function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children); // as text, never as markup
  return element;
}

function write(element, text) {
  if (element && element.textContent !== text) element.textContent = text;
}

// A pair of \x01 stands around what to highlight.
const marked = (text) => text.split("\x01").map((part, i) => (i % 2 ? make("mark", part) : part));

function writeRows(id, rows = []) {
  const cells = rows.flatMap(([name, text]) => [make("dt", name), make("dd", ...marked(text))]);
  byId(id).replaceChildren(...cells);
}

// This measures the page, so it comes after all the changes: then they are laid out only once.
function rewindPanel() {
  document.querySelector("aside").scrollTop = 0;
  for (const mark of all("mark")) mark.parentNode.scrollTop = mark.offsetTop - 36; // in a long sum
}

// Returns the edges that a frame lights, and its boxes: first the one that changes.
function subject(frame) {
  const box = slots.find(({ key }) => key === frame.node)?.box;
  const isLit = ({ key, head }) => (frame.phase === "Forward" ? head === box : key === frame.edge);
  const lit = wires.filter(isLit).map(({ edge }) => edge);
  const tails = lit.map((edge) => byId(edge.dataset.from));
  if (frame.edge) return [lit, [...tails, byId(lit[0].dataset.to)]];
  return [lit, box ? [box, ...tails] : []];
}

// Replays all frames up to this one, so that going back needs no undoing.
function paint() {
  const past = frames.slice(0, at + 1);
  const known = new Set(past.flatMap((frame) => frame.values ?? []));
  const followed = new Set(past.map((frame) => frame.edge));
  const grads = Object.assign({}, ...past.map((frame) => frame.grads));
  const [litEdges, litBoxes] = subject(frames[at]);

  for (const { box, key, value, grad, trueValue } of slots) {
    const moved = nudge?.values[key];
    const isKnown = known.has(key) || moved !== undefined;
    write(value, moved ? `= ${moved}` : isKnown ? trueValue : "= ?");
    write(grad, key in grads ? `grad ${grads[key]}` : "");
    box.classList.toggle("waiting", !isKnown);
    box.classList.toggle("moved", moved !== undefined);
    box.classList.toggle("lit", box === litBoxes[0]);
    box.classList.toggle("source", litBoxes.includes(box, 1));
    box.classList.toggle("chosen", key === chosen?.dataset.node);
  }
  for (const { edge, key } of wires) {
    const isShown = followed.has(key) || frames[at].phase === "Stopped";
    edge.classList.toggle("followed", isShown);
    edge.classList.toggle("lit", litEdges.includes(edge));
  }
  for (const edge of litEdges) graph.querySelector(".node").before(edge); // above the other edges
  all("#shares button").forEach((b) => b.classList.toggle("later", b.dataset.frame > at));
}

function follow(glides) {
  const [, parts] = chosen ? [[], [chosen]] : subject(frames[at]);
  if (!parts.length) return fit(glides);
  const inside = (a, b) => a.left >= b.left && a.left < b.right && a.top >= b.top && a.top < b.bottom;
  const around = cards.filter((card) => parts.some((part) => inside(extent(part), extent(card))));
  bringIntoView([...parts, ...around], glides);
}

// The view glides after a click, but keeps up at once with keys and the slider.
function show(wanted, glides = false) {
  at = Math.max(0, Math.min(wanted, last));
  const frame = frames[at];
  slider.value = at;
  slider.setAttribute("aria-valuetext", `${at} of ${last}: ${frame.title}`);
  document.body.dataset.pass = at < turn ? "forward" : "backward";
  write(byId("count"), `${at} / ${last}`);
  write(byId("phase"), frame.phase);
  write(byId("title"), frame.title);
  write(byId("note"), frame.note ?? "");
  all("#close b, #close span").forEach((part, i) => write(part, frame.close_up?.[i] ?? ""));
  byId("close").hidden = !frame.close_up;
  byId("help").hidden = at > 0;
  byId("back").setAttribute("aria-disabled", at === 0);
  byId("next").setAttribute("aria-disabled", at === last);
  choose(null);
  writeRows("line", frame.rows);
  rewindPanel();
  if (following.checked) follow(glides);
}

function choose(box) {
  [chosen, nudge] = [box, null];
  byId("chosen").hidden = !box;
  byId("step").hidden = Boolean(box);
  if (box) describe(box);
  paint();
}

function describe(box) {
  const facts = nodes[box.dataset.node];
  write(byId("name"), facts.name);
  write(byId("remark"), facts.note ?? "");
  writeRows("formula", [["value", facts.value]]);
  writeRows("total", facts.total && [["total", facts.total]]);
  writeRows("outcome");
  byId("gradient").hidden = !facts.shares?.length;
  byId("nudging").hidden = !facts.nudges;

  const shares = (facts.shares ?? []).map(({ frame, text }) => {
    const button = make("button", make("small", `step ${frame}`), ` from ${text}`);
    button.dataset.frame = frame;
    button.addEventListener("click", () => goTo(frame, true));
    return make("li", button);
  });
  byId("shares").replaceChildren(...shares);

  const buttons = (facts.nudges ?? []).map((option) => {
    const button = make("button", option.by);
    button.addEventListener("click", () => {
      nudge = nudge === option ? null : option;
      for (const other of buttons) other.setAttribute("aria-pressed", other === button && !!nudge);
      writeRows("outcome", nudge?.rows);
      paint();
    });
    return button;
  });
  byId("nudges").replaceChildren(...buttons);
}

function pause() {
  clearTimeout(timer);
  timer = null;
  write(byId("play"), "Play");
}

function playOn() {
  show(at === last ? 0 : at + 1, true);
  write(byId("play"), "Pause");
  timer = setTimeout(playOn, byId("speed").value);
  if (at === last) pause();
}

function goTo(wanted, glides) {
  pause();
  show(wanted, glides);
}

function pick(box) {
  pause();
  choose(box);
  rewindPanel();
  if (box) bringIntoView([box], true);
}

const togglePlay = () => (timer === null ? playOn() : pause());
const clicks = {
  back: () => goTo(at - 1, true),
  next: () => goTo(at + 1, true),
  forward: () => goTo(Math.min(1, turn - 1), true),
  backward: () => goTo(turn, true),
  play: togglePlay,
  dismiss: () => goTo(at, true),
  follow: () => following.checked && follow(true),
  graph: ({ target }) => {
    const box = target.closest(".node");
    if (dragged < 6 && (box || chosen)) pick(box);
  },
};
for (const [id, act] of Object.entries(clicks)) byId(id).addEventListener("click", act);
slider.addEventListener("input", () => goTo(slider.valueAsNumber));
graph.addEventListener("focusin", ({ target }) => {
  if (target.matches(".node:focus-visible")) bringIntoView([target]);
});

const keys = {
  ArrowLeft: () => goTo(at - 1),
  ArrowRight: () => goTo(at + 1),
  Home: () => goTo(0),
  End: () => goTo(last),
  Escape: () => goTo(at),
  " ": togglePlay,
  "+": () => zoomBy(1.4),
  "=": () => zoomBy(1.4),
  "-": () => zoomBy(1 / 1.4),
  0: () => fit(),
};
const shiftedKeys = {
  ArrowLeft: () => pan(80, 0),
  ArrowRight: () => pan(-80, 0),
  ArrowUp: () => pan(0, 80),
  ArrowDown: () => pan(0, -80),
};
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  let act = (event.shiftKey && shiftedKeys[key]) || keys[key];
  if (key === " " && target.matches("button, select, #follow")) return; // it presses the control
  if ((key === " " || key === "Enter") && target.matches(".node")) act = () => pick(target);
  if (!act || event.altKey || event.metaKey || event.ctrlKey) return;
  event.preventDefault(); // or a focused slider would move a second time
  act();
});

for (const item of all("#legend li")) item.hidden = !graph.querySelector(`.${item.className}`);
byId("forward").style.flexGrow = turn - 0.5;
byId("backward").style.flexGrow = last - turn + 0.5;
new ResizeObserver(() => (following.checked ? follow() : pan(0, 0))).observe(byId("window"));
// After Back or a reload, the browser puts the slider where it was, and fires no event for it.
const obeySlider = () => at === slider.valueAsNumber || goTo(slider.valueAsNumber);
addEventListener("pageshow", () => setTimeout(obeySlider));
document.body.classList.toggle("flat", whole.bottom - whole.top < 400);
fit();
show(slider.valueAsNumber);
