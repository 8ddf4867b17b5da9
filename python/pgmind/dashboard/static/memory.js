// The page of one memory.

import { fetchData } from "./api.js";
import { describeDecay, renderDecayCurve, renderGraph } from "./charts.js";
import {
  STATE_LABELS,
  getBand,
  renderBadges,
  renderBandLegend,
  renderButton,
  renderCitation,
  renderMemoryLink,
  renderStateBadge,
  renderStrengthBar,
  renderTag,
} from "./components.js";
import { h } from "./dom.js";
import { openEditDialog, openRetractDialog, openSupersedeDialog, runAction } from "./edit.js";
import { openForgetDialog } from "./forget.js";
import { TIME_ZONE, formatCount, formatDateTime, formatNumber, formatPercent } from "./format.js";
import { buildLink, buildMemoryLink, getRoute } from "./router.js";

const LONG_CONTENT_LENGTH = 300;

export async function loadMemoryPage(session) {
  const { memory, versions, version_count, restatements, neighbours, decay } = await fetchData("memory");
  const backLabel = getRoute().get("view") === "review" ? "← Back to the review" : "← Back to the list";
  const content = h(
    "article",
    { class: "memory" },
    h("a", { class: "back", href: buildMemoryLink(null), "data-key": "back" }, backLabel),
    h(
      "header",
      { class: "card" },
      h("div", { class: "details" }, h("span", {}, `#${memory.id}`), renderBadges(memory)),
      h("h1", { dir: "auto", class: memory.content.length > LONG_CONTENT_LENGTH && "long" }, memory.content),
      h("div", { class: "actions" }, renderStrengthBar(memory), session.can_write && renderActions(memory, versions)),
    ),
    h(
      "div",
      { class: "column" },
      renderPanel("Versions", renderVersions(memory, versions, version_count)),
      renderPanel("Provenance", renderProvenance(memory, restatements)),
      renderPanel("Tags", renderTags(memory)),
      renderPanel("Details", renderDetails(memory)),
    ),
    h(
      "div",
      { class: "column" },
      renderPanel("Neighbours", renderNeighbours(neighbours)),
      renderPanel(
        "Decay",
        renderDecayCurve(memory, decay),
        h("p", {}, describeDecay(memory, decay)),
        renderBandLegend(),
      ),
    ),
  );
  return { title: `Memory ${memory.id}`, content };
}

const renderPanel = (title, ...children) =>
  h("section", { class: "card", "aria-label": title }, h("h2", {}, title), children);

const renderDefinitions = (pairs) =>
  h(
    "dl",
    {},
    pairs.map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)]),
  );

function renderActions(memory, versions) {
  const { id, pinned, state, outdated_by } = memory;
  const isReplaced = state === "replaced";
  const predecessors = versions.filter(({ replaced_by }) => replaced_by === id);
  const togglePin = () => runAction("pin", { id, off: pinned ? 1 : null }, pinned ? "Unpinned." : "Pinned.");
  const restore = () => runAction("restore", { id }, isReplaced ? "Restored." : "No longer marked as outdated.");
  return [
    renderButton(pinned ? "Unpin" : "Pin", togglePin, { icon: "pin", key: "pin" }),
    renderButton("Forget", () => openForgetDialog(id), { icon: "delete", style: "danger" }),
    predecessors.length > 0 &&
      renderButton("Retract", () => openRetractDialog(memory, predecessors), { style: "danger" }),
    !isReplaced && renderButton("Replaced by…", () => openSupersedeDialog(memory)),
    (isReplaced || outdated_by) && renderButton(isReplaced ? "Restore" : "Not outdated", restore, { key: "restore" }),
    !isReplaced && renderButton("Edit", () => openEditDialog(memory), { icon: "edit", style: "solid" }),
  ];
}

function renderProvenance(memory, restatements) {
  const omittedCount = (restatements[0]?.total ?? 0) - restatements.length;
  return h(
    "ol",
    { class: "timeline" },
    h("li", { class: "selected" }, h("b", {}, "Learned"), renderCitation(memory)),
    omittedCount > 0 && h("li", { class: "muted" }, formatCount(omittedCount, "earlier restatement")),
    restatements.map((restatement) =>
      h(
        "li",
        {},
        h("b", {}, "Stated again"),
        renderCitation(restatement),
        !memory.content.startsWith(restatement.content) && h("q", { dir: "auto" }, restatement.content),
      ),
    ),
  );
}

function formatPeriods({ periods, state, outdated_by }) {
  // Without the prefix, "Outdated by #2 from May 1" would read as the date on which it became outdated.
  const prefix = state === "live" && outdated_by && periods.length > 0 ? "in effect " : "";
  const formatPeriod = ([start, end]) =>
    end ? `${formatDateTime(start)} – ${formatDateTime(end)}` : `from ${formatDateTime(start)}`;
  return prefix + periods.map(formatPeriod).join(", and ") || "never in effect";
}

function renderVersions(memory, versions, versionCount) {
  const omittedCount = versionCount - versions.length;
  return h(
    "ol",
    { class: "timeline" },
    omittedCount > 0 && h("li", { class: "muted" }, formatCount(omittedCount, "earlier version")),
    versions.map((version) =>
      h(
        "li",
        { class: version.id === memory.id && "selected", "aria-current": version.id === memory.id && "true" },
        h(
          "b",
          {},
          version.state === "live" && version.outdated_by ? renderStateBadge(version) : STATE_LABELS[version.state],
        ),
        h("span", { class: "citation" }, formatPeriods(version)),
        renderMemoryLink(version, "version"),
      ),
    ),
  );
}

function renderTags({ tags, explicit_tags }) {
  const renderTagLinks = (names, isInferred) =>
    names.length === 0
      ? h("span", { class: "muted" }, "None")
      : h(
          "span",
          { class: "tags" },
          names.map((tag) =>
            h("a", { href: buildLink({ tag, q: null }), "data-key": `tag-${tag}` }, renderTag(tag, isInferred)),
          ),
        );
  return renderDefinitions([
    ["Explicit", renderTagLinks(explicit_tags, false)],
    [
      "Inferred",
      renderTagLinks(
        tags.filter((tag) => !explicit_tags.includes(tag)),
        true,
      ),
    ],
  ]);
}

const renderDetails = (memory) =>
  renderDefinitions([
    ["Stored", formatDateTime(memory.created_at)],
    ["Last used", memory.last_used_at && formatDateTime(memory.last_used_at)],
    [memory.state === "expired" ? "Expired" : "Expires", memory.expires_at && formatDateTime(memory.expires_at)],
    [
      memory.state === "replaced" ? "Replaced" : "Valid until",
      memory.replaced_at && formatDateTime(memory.replaced_at),
    ],
    ["Time zone", TIME_ZONE],
    ["Recalls", formatNumber(memory.recalls)],
    ["Importance", formatPercent(memory.importance)],
    ["Agent", memory.author && h("bdi", {}, memory.author)],
    ["Thread", memory.thread && h("bdi", {}, memory.thread)],
    ["Speaker", memory.speaker && h("bdi", {}, memory.speaker)],
    ["External id", memory.external_id && h("bdi", {}, memory.external_id)],
    ["Metadata", memory.metadata !== "{}" && h("code", {}, memory.metadata)],
  ]);

function renderRelation({ relation, direction }, number) {
  const label = h("bdi", {}, relation);
  if (direction === null) return label;
  return direction === "outgoing" ? ["this → ", label, ` → ${number}`] : [`${number} → `, label, " → this"];
}

function renderNeighbours(neighbours) {
  if (neighbours.length === 0) {
    return h("p", { class: "muted" }, "No other memory is similar, shares a name with this one or is linked to it.");
  }
  return [
    renderGraph(neighbours),
    h(
      "ol",
      { class: "neighbours" },
      neighbours.map((neighbour, index) =>
        h(
          "li",
          { class: getBand(neighbour) },
          renderMemoryLink(neighbour, "neighbour"),
          h(
            "span",
            { class: "details" },
            h("span", {}, renderRelation(neighbour, index + 1), ` · weight ${neighbour.weight.toFixed(2)}`),
            renderStateBadge(neighbour),
          ),
        ),
      ),
    ),
  ];
}
