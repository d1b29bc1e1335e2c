// The player. Every number that it shows was worked out in Python, and comes as text.
const [frames, nodes, slopes] = JSON.parse(byId("data").textContent);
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
// Each edge with the boxes that it joins. An edge comes after all those that lead to its tail.
const wires = edges.map((edge) => {
  const { edge: key, from, to } = edge.dataset;
  return { edge, key, tail: byId(from), head: byId(to) };
});
const boxOf = (node) => slots.find(({ key }) => key === node)?.box;
const last = frames.length - 1;
const turn = frames.findIndex((frame) => frame.phase === "Backward");
let at = 0; // the frame on show
let chosen = null; // the box that the reader picked
let route = null; // the keys of the edges of the one path that the reader opened
let nudge = null;
let timer = null; // while it plays by itself

function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children); // as text, never as markup
  return element;
}

const button = (act, ...children) => Object.assign(make("button", ...children), { onclick: act });

function write(element, text) {
  if (element && element.textContent !== text) element.textContent = text;
}

// A pair of \x01 stands around what to highlight.
const marked = (text) => text.split("\x01").map((part, i) => (i % 2 ? make("mark", part) : part));

// A line breaks between the stages of an equation if it can, and else between the terms of a sum.
function equation(stages) {
  const texts = stages.map((text, i) => (i ? "= " : "") + text.replaceAll(" * ", "\xa0*\xa0"));
  return make("dd", ...texts.flatMap((text) => [make("span", ...marked(text)), " "]));
}

function writeRows(id, rows = []) {
  const cells = rows.flatMap(([name, ...stages]) => [make("dt", name), equation(stages)]);
  byId(id).replaceChildren(...cells);
}

// This measures the page, so it comes after all the changes: then they are laid out only once.
function rewindPanel() {
  document.querySelector("aside").scrollTop = 0;
  for (const mark of all("section:not([hidden]) mark")) {
    mark.offsetParent.scrollTop = mark.offsetTop - 36; // in a long sum
  }
}

// Returns the wires that a frame lights, and its boxes: first the one that changes.
function subject(frame) {
  const box = boxOf(frame.node);
  const isLit = ({ key, head }) => (frame.phase === "Forward" ? head === box : key === frame.edge);
  const lit = wires.filter(isLit);
  const tails = lit.map(({ tail }) => tail);
  if (frame.edge) return [lit, [...tails, lit[0].head]];
  return [lit, box ? [box, ...tails] : []];
}

// Returns the wires and boxes on every path from some boxes to the result.
function onward(starts) {
  const reached = new Set(starts);
  const lit = [];
  for (const wire of wires) {
    if (!(wire.key in slopes && reached.has(wire.tail))) continue;
    reached.add(wire.head);
    lit.push(wire);
  }
  return [lit, [...reached]];
}

// Returns the wires and boxes to light. A weight of a batch has a box in each row, and paths from
// them all. With `inOneRow`, only the box that the reader picked counts.
function spotlight(inOneRow = false) {
  if (!chosen) return subject(frames[at]);
  if (route) {
    const lit = wires.filter(({ key }) => route.includes(key));
    return [lit, [lit[0].tail, ...lit.map(({ head }) => head)]];
  }
  const twins = inOneRow ? [] : boxes.filter((box) => box.dataset.node === chosen.dataset.node);
  return onward([chosen, ...twins]);
}

const gradsAt = (index) => Object.assign({}, ...frames.slice(0, index + 1).map((f) => f.grads));

// Replays all frames up to this one, so that going back needs no undoing.
function paint() {
  const past = frames.slice(0, at + 1);
  const known = new Set(past.flatMap((frame) => frame.values ?? []));
  const followed = new Set(past.map((frame) => frame.edge));
  const grads = gradsAt(at);
  const [litWires, litBoxes] = spotlight();
  const litEdges = litWires.map(({ edge }) => edge);

  document.body.dataset.pass = at < turn && !chosen ? "forward" : "backward";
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
    marks.get(box).classList.toggle("lit", litBoxes.includes(box));
  }
  for (const { edge, key } of wires) {
    const isLit = litEdges.includes(edge);
    const isShown = followed.has(key) || frames[at].phase === "Stopped" || (isLit && !!chosen);
    edge.classList.toggle("followed", isShown);
    edge.classList.toggle("lit", isLit);
  }
  for (const edge of litEdges) boxes[0].before(edge); // above the other edges
}

function follow(glides) {
  const [, parts] = spotlight(true);
  if (at === 0 && !chosen) return survey(boxes[0], true, glides);
  if (!parts.length) return survey(slots.find(({ grad }) => grad).box, false, glides);
  const chain = parts.map(extent).reduce(union);
  const zoom = zoomToFit(chain);
  if (chosen && zoom >= SQUEEZED && zoom < LEGIBLE) return centre(chain, zoom, glides);
  const inside = ({ left, top }, b) =>
    left >= b.left && left < b.right && top >= b.top && top < b.bottom;
  const around = cards.filter((card) => parts.some((part) => inside(extent(part), extent(card))));
  bringIntoView([...parts, ...around], glides);
}

// The view glides after a click, but keeps up at once with keys and the slider.
function show(wanted, glides = false) {
  const closesAChoice = chosen && wanted === at;
  at = Math.max(0, Math.min(wanted, last));
  const frame = frames[at];
  slider.value = at;
  slider.setAttribute("aria-valuetext", `${at} of ${last}: ${frame.title}`);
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
  // The first and the last frame are about no box, so there the reader keeps their place.
  if (following.checked && !(closesAChoice && !frame.node)) follow(glides);
}

function choose(box) {
  const left = chosen;
  chosen = box;
  route = null;
  nudge = null;
  // The panel's buttons are about to go. Without this, the keyboard would start from the top again.
  if (!box && byId("chosen").contains(document.activeElement)) left.focus({ preventScroll: true });
  byId("chosen").hidden = !box;
  byId("step").hidden = Boolean(box);
  if (box) describe(box.dataset.node);
  paint();
}

function describe(key) {
  const about = nodes[key];
  const [soFar, final] = [at, last].map((index) => `\x01${gradsAt(index)[key]}\x01`);
  const rows = [...about.rows];
  if (about.grad && at >= turn && soFar !== final) rows.push(["so far", about.grad, soFar]);
  if (about.grad) rows.push(["at the end", about.grad, final]);
  write(byId("name"), about.name);
  write(byId("remark"), about.notes.join(" "));
  writeRows("formula", rows);
  writeRows("sum", about.sum);
  writeRows("total", about.total);
  writeRows("outcome");
  byId("sharing").hidden = !about.shares?.length;
  byId("invitation").hidden = !(about.paths?.length > 1);
  byId("gradient").hidden = !(about.paths?.length || about.sum?.length);
  byId("nudging").hidden = !about.nudges;
  const paths = about.paths ?? [];
  byId("paths").replaceChildren(...paths.map((path) => describePath(path, paths.length === 1)));
  byId("shares").replaceChildren(...(about.shares ?? []).map(describeShare));

  const buttons = (about.nudges ?? []).map((option, i) =>
    button(() => {
      nudge = nudge === option ? null : option;
      buttons.forEach((other, j) => other.setAttribute("aria-pressed", i === j && !!nudge));
      writeRows("outcome", nudge?.rows);
      paint();
    }, option.by),
  );
  byId("nudges").replaceChildren(...buttons);
}

// Puts the row of a batch that an edge belongs to, if there is one, before some text.
const withOccasion = (key, text) => [slopes[key].occasion, text].filter(Boolean).join(": ");

function describeShare([index, working]) {
  const caption = make("small", withOccasion(frames[index].edge, `step ${index}`));
  const item = make("li", button(() => goTo(index, true), caption, working));
  item.classList.toggle("later", index > at);
  return item;
}

// A path is its first edge, which of the next node's paths it goes on by, its factors as one
// line, and its product.
function describePath(path, isTheOnlyOne) {
  const keys = [];
  let rest = path;
  while (rest) {
    const [key, rank] = rest;
    keys.push(key);
    rest = nodes[slopes[key].user].paths?.[rank];
  }
  const factors = keys.map((key) => {
    const { user, rule: [symbol, ...stages] } = slopes[key];
    return make("li", button(() => pick(boxOf(user)), make("small", symbol), stages.join(" = ")));
  });
  const [, , line, product] = path;
  const working = withOccasion(keys[0], keys.length > 1 ? `${line} =` : "");
  const summary = make("summary", `${working} `, make("b", product));
  const details = make("details", summary, make("ol", ...factors));
  details.open = isTheOnlyOne;
  summary.onclick = () => { // this comes before the browser opens or closes it
    for (const other of all("#paths details")) if (other !== details) other.open = false;
    route = details.open ? null : keys;
    paint();
    follow(true);
  };
  return details;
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
  if (!box) return;
  byId("name").focus({ preventScroll: true });
  follow(true);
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
byId("window").addEventListener("focusin", ({ target }) => {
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
  // The browser itself lets Enter press a button, but not a box or a checkbox.
  if (key === "Enter" && target.matches(".node")) act = () => pick(target);
  if (key === "Enter" && target === following) act = () => following.click();
  if (!act || event.altKey || event.metaKey || event.ctrlKey) return;
  event.preventDefault(); // or a focused slider would move a second time
  act();
});
// Space always plays. Left alone, it would also press a focused button when it is let go.
document.addEventListener("keyup", (event) => event.key === " " && event.preventDefault());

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
