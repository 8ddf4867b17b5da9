// The decay chart and the neighbour graph of a memory's page.

import { getBand } from "./components.js";
import { createSvgElement } from "./dom.js";
import { formatCount, formatNumber, formatPercent } from "./format.js";
import { buildMemoryLink } from "./router.js";

const MAX_LABEL_LENGTH = 20;

const roundCoordinate = (value) => Math.round(10 * value) / 10;
const getDayUnit = ({ active_days_only }) => (active_days_only ? "active day" : "day");

/** Strength against days since the last use. pgmind.get_decay_curve computes the points. */
export function renderDecayCurve(memory, decay) {
  const { points, idle_days } = decay;
  const [left, right, top, bottom] = [40, 468, 22, 186];
  const dayCount = points.at(-1)[0];
  const scaleX = (days) => roundCoordinate(left + ((right - left) * days) / dayCount);
  const scaleY = (strength) => roundCoordinate(bottom - (bottom - top) * strength);
  const buildPath = (samples) =>
    `M${samples.map(([days, strength]) => `${scaleX(days)} ${scaleY(strength)}`).join("L")}`;
  const renderLabel = (x, y, anchor, text, style) =>
    createSvgElement("text", { x, y, "text-anchor": anchor, class: style }, text);

  const present = [idle_days, memory.strength];
  const past = [...points.filter(([days]) => days < idle_days), present];
  const future = [present, ...points.filter(([days]) => days > idle_days)];
  return createSvgElement(
    "svg",
    { class: `curve ${getBand(memory)}`, viewBox: "0 0 480 212", role: "img", "aria-label": "Decay curve" },
    [0, 0.2, 0.4, 0.6, 0.8, 1].map((level) => [
      createSvgElement("path", { class: "grid", d: `M${left} ${scaleY(level)}H${right}` }),
      renderLabel(left - 8, scaleY(level) + 4, "end", formatPercent(level)),
    ]),
    renderLabel(left, 206, "start", "last use"),
    renderLabel(scaleX(dayCount / 2), 206, "middle", formatNumber(Math.round(dayCount / 2))),
    renderLabel(right, 206, "end", formatCount(Math.round(dayCount), getDayUnit(decay))),
    createSvgElement("path", { class: "area", d: `${buildPath([...past, ...future])}V${bottom}H${left}z` }),
    createSvgElement("path", { class: "line", d: buildPath(past) }),
    createSvgElement("path", { class: "line future", d: buildPath(future) }),
    createSvgElement("circle", { cx: scaleX(idle_days), cy: scaleY(memory.strength), r: 5 }),
    renderLabel(
      scaleX(idle_days) + 6,
      scaleY(memory.strength) - 10,
      "start",
      `now ${formatPercent(memory.strength)}`,
      "now",
    ),
  );
}

export function describeDecay(memory, decay) {
  if (["replaced", "expired"].includes(memory.state)) {
    return `It is ${memory.state}, so it is no longer current, whatever its strength.`;
  }
  if (memory.pinned) return "It is pinned, so it never becomes dormant, whatever its strength.";
  if (memory.dormant) return "It is dormant. Recall still returns it, and a recall or a restatement reactivates it.";
  if (decay.dormant_day === null) return "Even unused, it won't become dormant in the time shown.";
  const remainingDays = Math.round(decay.dormant_day - decay.idle_days);
  const condition = "unless it is recalled or has a strong neighbour";
  if (remainingDays < 1) return `It is weak enough to become dormant, ${condition}.`;
  return `It becomes dormant in about ${formatCount(remainingDays, getDayUnit(decay))}, ${condition}.`;
}

/** The memory and its neighbours, numbered as in the list. A heavier edge is shorter and thicker. */
export function renderGraph(neighbours) {
  const centre = { x: 240, y: 130, radius: 28 };
  const nodes = neighbours.map((memory, index) => {
    const angle = (2 * Math.PI * index) / neighbours.length - 0.36 * Math.PI;
    const distance = 1 - 0.2 * memory.weight;
    const x = roundCoordinate(centre.x + 215 * distance * Math.cos(angle));
    return { memory, x, y: roundCoordinate(centre.y + 112 * distance * Math.sin(angle)), radius: 13 };
  });
  return createSvgElement(
    "svg",
    { class: "graph", viewBox: "0 0 480 260", "aria-hidden": "true" },
    nodes.map((node) => [
      createSvgElement("path", {
        class: node.memory.relation === "similar" ? "edge similar" : "edge",
        d: `M${centre.x} ${centre.y}L${node.x} ${node.y}`,
        "stroke-width": roundCoordinate(1 + 1.5 * node.memory.weight),
      }),
      node.memory.direction === "outgoing" && renderArrowhead(centre, node),
      node.memory.direction === "incoming" && renderArrowhead(node, centre),
    ]),
    createSvgElement("circle", { class: "halo", cx: centre.x, cy: centre.y, r: centre.radius }),
    createSvgElement("circle", { class: "centre", cx: centre.x, cy: centre.y, r: 21 }),
    createSvgElement("text", { class: "self", x: centre.x, y: centre.y + 4 }, "this"),
    nodes.map(({ memory, x, y, radius }, index) =>
      createSvgElement(
        "a",
        { class: getBand(memory), href: buildMemoryLink(memory.id), tabindex: -1 },
        createSvgElement("title", {}, memory.content),
        createSvgElement("circle", { cx: x, cy: y, r: radius }),
        createSvgElement("text", { class: "index", x, y: y + 4 }, `${index + 1}`),
        createSvgElement(
          "text",
          {
            class: memory.outdated_by ? "name outdated" : "name",
            x: Math.min(Math.max(x, 66), 414),
            y: y + (y < centre.y ? -19 : 28),
          },
          truncateLabel(memory.content),
        ),
      ),
    ),
  );
}

/** An arrowhead whose tip touches the circle of `target`. */
function renderArrowhead(source, target) {
  const degrees = roundCoordinate((Math.atan2(target.y - source.y, target.x - source.x) * 180) / Math.PI);
  const transform = `translate(${target.x} ${target.y}) rotate(${degrees}) translate(${-target.radius} 0)`;
  return createSvgElement("path", { class: "arrowhead", d: "M0 0l-12 -6v12z", transform });
}

function truncateLabel(text) {
  const characters = [...text];
  return characters.length > MAX_LABEL_LENGTH + 1
    ? `${characters.slice(0, MAX_LABEL_LENGTH).join("").trimEnd()}…`
    : text;
}
