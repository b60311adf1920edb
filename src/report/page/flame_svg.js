// Zoom and search for the flame graph that svg.cpp draws.

const LETTER_WIDTH = 7.25;
const [graph, details, search] = ["frames", "details", "search"].map(
  (id) => /** @type {HTMLElement} */ (document.getElementById(id)),
);
const graphWidth = Number(graph.dataset.width);
const legend = details.textContent;

/** @param {Element} rect */
function extentOf(rect) {
  return { rect, x: Number(rect.getAttribute("x")), width: Number(rect.getAttribute("width")) };
}

// In depth-first order, so a frame's callees follow it.
const boxes = [...graph.querySelectorAll("g")].map((group) => {
  const parts = [...group.querySelectorAll("rect")].map(extentOf);
  return { group, parts, ...parts[0], depth: Number(group.dataset.depth), name: group.dataset.name ?? "" };
});

/**
 * @param {string} name
 * @param {number} width
 */
function shortened(name, width) {
  const room = Math.floor((width - 8) / LETTER_WIDTH);
  const letters = [...name];
  if (room < 3) return "";
  return letters.length <= room ? name : `${letters.slice(0, room - 1).join("")}…`;
}

/** @param {number} index */
function zoomTo(index) {
  const top = boxes[index];
  const scale = graphWidth / top.width;
  const end = boxes.findIndex((box, i) => i > index && box.depth <= top.depth);
  const callers = new Map(boxes.slice(0, index).map((box) => [box.depth, box]));
  boxes.forEach((box, i) => {
    const isAbove = box.depth < top.depth && callers.get(box.depth) === box;
    const isInside = i >= index && (end < 0 || i < end);
    box.group.classList.toggle("above", isAbove);
    box.group.classList.toggle("outside", !isAbove && !isInside);
    for (const { rect, x, width } of box.parts) {
      const whole = rect === box.rect ? graphWidth : 0;
      rect.setAttribute("x", String(isAbove ? 0 : (x - top.x) * scale));
      rect.setAttribute("width", String(isAbove ? whole : width * scale));
    }
    const text = /** @type {Element} */ (box.group.lastElementChild);
    text.setAttribute("x", String(Number(box.rect.getAttribute("x")) + 4));
    text.textContent = shortened(box.name, Number(box.rect.getAttribute("width")));
  });
}

/** @param {string} query */
function highlight(query) {
  let width = 0;
  let coveredBelow = Infinity;
  for (const box of boxes) {
    const found = query !== "" && box.depth > 0 && box.name.toLowerCase().includes(query.toLowerCase());
    box.group.classList.toggle("found", found);
    if (box.depth <= coveredBelow) coveredBelow = found ? box.depth : Infinity;
    if (found && box.depth === coveredBelow) width += box.width;
  }
  search.textContent = query ? `Found: ${((width / graphWidth) * 100).toFixed(1)}%` : "Search";
}

function ask() {
  highlight(prompt("Search for") ?? "");
}

boxes.forEach(({ group }, index) => {
  group.addEventListener("click", () => zoomTo(index));
  group.addEventListener("mouseenter", () => (details.textContent = group.firstElementChild?.textContent ?? ""));
});
graph.addEventListener("mouseleave", () => (details.textContent = legend));
search.addEventListener("click", ask);
window.addEventListener("keydown", (event) => {
  if (event.key === "/" || (event.key === "Enter" && event.target === search)) {
    event.preventDefault();
    ask();
  } else if (event.key === "Escape" && boxes.length > 0) {
    zoomTo(0);
    highlight("");
  }
});
highlight("");
