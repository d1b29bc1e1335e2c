// Presses the right arrow to the end, and lists what a reader could not see at each step.
() => {
  const one = (selector) => document.querySelector(selector);
  const isInside = (part, frame) => {
    const [a, b] = [part.getBoundingClientRect(), frame.getBoundingClientRect()];
    const across = a.left >= b.left - 0.5 && a.right <= b.right + 0.5;
    return a.width > 0 && across && a.top >= b.top - 0.5 && a.bottom <= b.bottom + 0.5;
  };
  const isOnTop = (part) => {
    const { left, right, top, bottom } = part.getBoundingClientRect();
    const corners = [[left + 6, top + 6], [right - 6, top + 6], [right - 6, bottom - 6]];
    return corners.every(([x, y]) => part.contains(document.elementFromPoint(x, y)));
  };
  const isWhole = (part) =>
    part.scrollHeight <= part.clientHeight + 1 && part.scrollWidth <= part.clientWidth + 1;
  const faults = [];
  for (let step = 1; step < one("#slider").max; step++) {
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
    const [box, result] = [one(".node.lit"), [...one("#line").querySelectorAll("mark")].at(-1)];
    const text = box.querySelector(one("#phase").textContent === "Forward" ? ".value" : ".grad");
    const style = getComputedStyle(text);
    const checks = {
      "box in view": isInside(box, one("#graph")) && isOnTop(box),
      "overview in view": isOnTop(one("#overview")) && isOnTop(one("#fit")),
      "legible": style.visibility === "visible"
        && parseFloat(style.fontSize) * text.getScreenCTM().a >= 12,
      "text in its box": isInside(text, box.querySelector("rect")),
      "box shows the result": text.textContent.endsWith(" " + result.textContent),
      "panel needs no scrolling": isWhole(one("aside")) && isInside(one("aside"), document.body),
      "formulas need no scrolling": [...one("#line").children].every(isWhole),
    };
    for (const name in checks) if (!checks[name]) faults.push(`${step}: ${name}`);
  }
  return [one("#count").textContent, faults];
}
