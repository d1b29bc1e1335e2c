"use strict";
const byId = (id) => document.getElementById(id);
const frames = JSON.parse(byId("frames").textContent);
const slider = byId("slider");
const svg = document.querySelector("svg");
const boxes = [...svg.querySelectorAll(".node")].filter((node) => /^n\d+$/.test(node.id));
const edges = [...svg.querySelectorAll(".edge")];

// Replays all frames up to this one, so that going back needs no undoing.
function show(wanted) {
  const at = Math.max(0, Math.min(wanted, frames.length - 1));
  const past = frames.slice(0, at + 1);
  const known = new Set(past.flatMap((frame) => frame.values ?? []));
  const used = new Set(past.map((frame) => frame.slope));
  const grads = Object.assign({}, ...past.map((frame) => frame.grads));
  const lit = frames[at].lit ?? [];

  for (const box of boxes) {
    const [value, grad] = [...box.querySelectorAll("text")].slice(-2);
    box.classList.toggle("waiting", !known.has(box.id));
    value.classList.toggle("hidden", !known.has(box.id));
    grad.classList.add("grad");
    grad.textContent = box.id in grads ? `grad ${grads[box.id]}` : "";
  }
  for (const edge of edges) {
    for (const text of edge.querySelectorAll("text")) {
      text.classList.toggle("hidden", !used.has(edge.id) && frames[at].phase !== "Stopped");
    }
  }
  for (const part of [...boxes, ...edges]) part.classList.toggle("lit", lit.includes(part.id));

  slider.value = at;
  byId("count").textContent = `${at} / ${frames.length - 1}`;
  byId("phase").textContent = frames[at].phase;
  byId("line").textContent = frames[at].text;
  byId("back").setAttribute("aria-disabled", at === 0);
  byId("next").setAttribute("aria-disabled", at === frames.length - 1);
  if (lit.length) bringIntoView(byId(lit[0]));
}

// Not scrollIntoView, which would scroll a surrounding notebook as well.
function bringIntoView(part) {
  const paper = document.querySelector("main");
  const [inner, outer] = [part.getBoundingClientRect(), paper.getBoundingClientRect()];
  const shift = (low, high) =>
    inner[low] < outer[low] || inner[high] > outer[high]
      ? (inner[low] + inner[high] - outer[low] - outer[high]) / 2
      : 0;
  paper.scrollBy(shift("left", "right"), shift("top", "bottom"));
}

const move = (by) => show(slider.valueAsNumber + by);
byId("back").addEventListener("click", () => move(-1));
byId("next").addEventListener("click", () => move(1));
slider.addEventListener("input", () => move(0));
document.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
  if (by === undefined || event.altKey || event.metaKey) return;
  event.preventDefault(); // or a focused slider would move a second time
  move(by);
});

// Fit the window, but never shrink past legibility: scroll instead.
const width = svg.viewBox.baseVal.width;
svg.style.width = `clamp(${0.8 * width}px, 100%, ${1.5 * width}px)`;
for (const title of svg.querySelectorAll("title")) title.remove(); // Graphviz's ids, as tooltips
slider.max = frames.length - 1;
show(0);
