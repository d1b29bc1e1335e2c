// The camera: which part of the graph is in view. A point p of the paper shows at p * zoom + shift.
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const graph = byId("graph");
const paper = byId("paper");
const overview = byId("overview");
const LEGIBLE = 0.93; // the zoom at which the text is 12 pixels high
const SQUEEZED = 0.85; // 11 pixels, if that brings all of a graph or of a path into view
const FAR = 0.62; // below this the text would be under 8 pixels high, and signs take its place
const LARGE = 0.4; // a graph that needs less than this to fit is mostly out of view when legible
const FARTHEST = 0.125; // below this, only the layers keep their signs
const ROOMY = 1.35; // a small graph is shown no larger than this
const MARGIN = 10;

const { x, y, width, height } = graph.viewBox.baseVal;
const whole = { left: x, top: y, right: x + width, bottom: y + height };
const camera = { zoom: 1, x: 0, y: 0 };
overview.setAttribute("viewBox", graph.getAttribute("viewBox"));
overview.style.aspectRatio = Math.max(0.6, Math.min(width / height, 2));
graph.removeAttribute("viewBox"); // it fitted the picture for a reader without scripts
document.body.classList.remove("still");

function measure(box) {
  const { e: left, f: top } = box.transform.baseVal[0].matrix;
  const { width, height } = box.firstChild;
  return { left, top, right: left + width.baseVal.value, bottom: top + height.baseVal.value };
}

const extents = new Map(all(".layer, .card, .node").map((box) => [box, measure(box)]));
const extent = (box) => extents.get(box);

const union = (a, b) => ({
  left: Math.min(a.left, b.left),
  top: Math.min(a.top, b.top),
  right: Math.max(a.right, b.right),
  bottom: Math.max(a.bottom, b.bottom),
});

const windowSize = () => graph.getBoundingClientRect();
const zoomToFit = (area) =>
  Math.min(
    Math.max(windowSize().width - 2 * MARGIN, 1) / (area.right - area.left),
    Math.max(windowSize().height - 2 * MARGIN, 1) / (area.bottom - area.top),
  );

function place(rect, area) {
  const sizes = { width: area.right - area.left, height: area.bottom - area.top };
  for (const [name, size] of Object.entries({ x: area.left, y: area.top, ...sizes })) {
    rect.setAttribute(name, size);
  }
}

function inOverview(area, kind) {
  const rect = overview.appendChild(document.createElementNS(graph.namespaceURI, "rect"));
  rect.setAttribute("class", kind);
  place(rect, area);
  return rect;
}
for (const layer of all(".layer")) inOverview(extent(layer), "layer-mark");
const marks = new Map(all(".node").map((box) => [box, inOverview(extent(box), "node-mark")]));
const viewMark = inOverview(whole, "view-mark");

function look(zoom, x, y, glides = false) {
  const { width, height } = windowSize();
  // Some of the paper always stays in the window.
  x = Math.max(60 - whole.right * zoom, Math.min(x, width - 60 - whole.left * zoom));
  y = Math.max(60 - whole.bottom * zoom, Math.min(y, height - 60 - whole.top * zoom));
  Object.assign(camera, { zoom, x, y });
  graph.classList.toggle("glides", glides);
  graph.dataset.distance = zoom < FARTHEST ? "farthest" : zoom < FAR ? "far" : "near";
  paper.style.transform = `translate(${x}px, ${y}px) scale(${zoom})`;
  if (graph.style.getPropertyValue("--zoom") !== `${zoom}`) graph.style.setProperty("--zoom", zoom);
  const [left, top] = [-x / zoom, -y / zoom];
  const seen = { left, top, right: left + width / zoom, bottom: top + height / zoom };
  place(viewMark, seen);
}

function centre(area, zoom, glides) {
  const { width, height } = windowSize();
  const [across, down] = [area.left + area.right, area.top + area.bottom];
  look(zoom, (width - across * zoom) / 2, (height - down * zoom) / 2, glides);
}

const fit = (glides) => centre(whole, Math.min(zoomToFit(whole), ROOMY), glides);

// Shows the whole graph if its text can be read that way, and otherwise the part around a box.
// With `mayBeAMap`, a large network is shown whole all the same, since its signs describe it.
function survey(box, mayBeAMap, glides) {
  const zoom = zoomToFit(whole);
  const isAMap = mayBeAMap && zoom < LARGE && graph.querySelector(".layer");
  if (zoom >= SQUEEZED || isAMap) return fit(glides);
  const { width, height } = windowSize();
  const { left, top, right, bottom } = extent(box);
  // Towards the middle of the graph, as far as the box stays in the window.
  const shift = (low, high, middle, size) => {
    const centred = size / 2 - middle * LEGIBLE;
    return Math.max(MARGIN - low * LEGIBLE, Math.min(centred, size - MARGIN - high * LEGIBLE));
  };
  const x = shift(left, right, (whole.left + whole.right) / 2, width);
  look(LEGIBLE, x, shift(top, bottom, (whole.top + whole.bottom) / 2, height), glides);
}

// Shows the first box legibly, and as many of the others as there is room for. It moves no
// further than it must, so that the reader keeps their bearings.
function bringIntoView(boxes, glides) {
  let area = extent(boxes[0]);
  for (const box of boxes) {
    const wider = union(area, extent(box));
    if (zoomToFit(wider) >= LEGIBLE) area = wider;
  }
  const zoom = Math.min(Math.max(camera.zoom, LEGIBLE), zoomToFit(area));
  const { width, height } = windowSize();
  const slide = (shift, low, high, size) => {
    const isInside = low * zoom + shift >= MARGIN && high * zoom + shift <= size - MARGIN;
    return isInside && zoom === camera.zoom ? shift : (size - (low + high) * zoom) / 2;
  };
  const x = slide(camera.x, area.left, area.right, width);
  look(zoom, x, slide(camera.y, area.top, area.bottom, height), glides);
}

function zoomBy(ratio, x = windowSize().width / 2, y = windowSize().height / 2) {
  const least = Math.min(zoomToFit(whole), LEGIBLE) / 1.5;
  const zoom = Math.max(least, Math.min(camera.zoom * ratio, 4));
  const grown = zoom / camera.zoom;
  look(zoom, x - (x - camera.x) * grown, y - (y - camera.y) * grown);
}

const pan = (across, down) => look(camera.zoom, camera.x + across, camera.y + down);

// One finger or the mouse drags, and two fingers pinch.
const fingers = new Map();
let dragged = 0; // pixels since the press: a drag is no click
const pointOf = (event) => [event.clientX - windowSize().left, event.clientY - windowSize().top];
graph.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  if (event.isPrimary) fingers.clear();
  fingers.set(event.pointerId, pointOf(event));
  dragged = 0;
});
addEventListener("pointermove", (event) => {
  if (!fingers.has(event.pointerId) || !event.buttons) return;
  const [[oldX, oldY], [x, y]] = [fingers.get(event.pointerId), pointOf(event)];
  const other = [...fingers].find(([id]) => id !== event.pointerId)?.[1];
  fingers.set(event.pointerId, [x, y]);
  dragged += Math.hypot(x - oldX, y - oldY);
  if (!other) return pan(x - oldX, y - oldY);
  const apart = (x, y) => Math.hypot(x - other[0], y - other[1]) || 1;
  zoomBy(apart(x, y) / apart(oldX, oldY), ...other);
});
for (const kind of ["pointerup", "pointercancel"]) {
  addEventListener(kind, (event) => fingers.delete(event.pointerId));
}
graph.addEventListener("wheel", (event) => {
  // Inside a notebook, the wheel scrolls the notebook until the reader has clicked in here.
  if (window !== top && !document.hasFocus() && !event.ctrlKey) return;
  event.preventDefault();
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
  zoomBy(2 ** (-pixels / (event.ctrlKey ? 150 : 400)), ...pointOf(event));
});
overview.addEventListener("click", (event) => {
  const point = new DOMPoint(event.clientX, event.clientY);
  const { x, y } = point.matrixTransform(overview.getScreenCTM().inverse());
  centre({ left: x, right: x, top: y, bottom: y }, camera.zoom, true);
});
byId("in").addEventListener("click", () => zoomBy(1.4));
byId("out").addEventListener("click", () => zoomBy(1 / 1.4));
byId("fit").addEventListener("click", () => fit());

