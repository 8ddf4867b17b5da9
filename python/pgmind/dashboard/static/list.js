// The front page: counts, filters, and either a page of memories or the results of a search.

import { fetchData } from "./api.js";
import { BANDS, CATEGORIES, getBand, renderButton, renderEmptyState, renderRow } from "./components.js";
import { h } from "./dom.js";
import { openAddDialog } from "./edit.js";
import { openForgetDialog } from "./forget.js";
import { TIME_ZONE, capitalize, formatError, formatMemoryCount, formatNumber } from "./format.js";
import { openRetagDialog } from "./retag.js";
import { buildLink, buildSpaceLink, buildUnfilteredLink, getRoute, hasFilters } from "./router.js";
import { renderSearchResults } from "./search.js";

const SORT_ORDERS = ["newest", "oldest", "strongest", "weakest"];
const COLLAPSED_TAG_COUNT = 14;
const MAX_UPDATE_COUNT = 100; // the server counts no further

const selectFacet = (counts, name) => counts.filter(({ facet }) => facet === name);
const sumCounts = (counts) => counts.reduce((total, { memories }) => total + memories, 0);

export async function loadListPage(session) {
  const query = getRoute().get("q");
  const [overview, result] = await Promise.all([
    fetchData("overview"),
    fetchData(query ? "search" : "memories", { time_zone: TIME_ZONE }).catch((error) => {
      if (error.status !== 400) throw error;
      return { error };
    }),
  ]);
  const isEmpty = overview.counts.length === 0 && !hasFilters() && !result.memories?.length;
  if (isEmpty) return { title: session.space, content: renderWelcome(session) };

  let results;
  if (result.error) results = renderEmptyState("The request was rejected", h("p", {}, formatError(result.error)));
  else if (query) results = renderSearchResults(query, result);
  else results = [renderToolbar(selectFacet(overview.agent_counts, "agent")), renderList(result)];
  return {
    title: query ?? session.space,
    content: h(
      "div",
      { class: "browse" },
      renderTotals(selectFacet(overview.counts, "strength"), session),
      h("div", { class: "sidebar" }, renderActions(overview, session), renderFilters(overview)),
      h("section", { class: "card results", "aria-label": "Memories" }, results),
    ),
  };
}

function renderTotals(counts, session) {
  const total = sumCounts(counts);
  const bands = Object.keys(BANDS).map((band) => [
    band,
    sumCounts(
      counts.filter(({ value }) => getBand({ strength: Number(value), dormant: value === "dormant" }) === band),
    ),
  ]);
  return h(
    "section",
    { class: "card summary", "aria-label": "Strength" },
    h(
      "div",
      { class: "total" },
      h("h1", {}, h("b", {}, formatNumber(total)), total === 1 ? " memory" : " memories"),
      h("span", { class: "muted" }, hasFilters() ? "under these filters, in " : "in ", h("bdi", {}, session.space)),
    ),
    bands.map(([band, count]) =>
      h(
        "div",
        { class: `tile ${band}` },
        h("span", { class: "band" }, capitalize(band)),
        h("b", {}, formatNumber(count)),
        h("span", { class: "muted" }, BANDS[band]),
      ),
    ),
    h(
      "div",
      { class: "stack", "aria-hidden": "true" },
      bands.map(([band, count]) => count > 0 && h("span", { class: band, "--share": count })),
    ),
  );
}

function renderActions({ update_count }, session) {
  const canForget = session.can_write && hasFilters() && !getRoute().get("q");
  return h(
    "div",
    { class: "page-actions" },
    session.can_write && renderButton("Add a memory", openAddDialog, { icon: "add", style: "solid" }),
    h(
      "a",
      { class: "button", href: buildSpaceLink({ view: "review" }), "data-key": "review" },
      "Review updates ",
      h("span", { class: "count" }, `${update_count}${update_count >= MAX_UPDATE_COUNT ? "+" : ""}`),
    ),
    renderButton("Preview retag", () => openRetagDialog(session), { icon: "tag" }),
    canForget && renderButton("Forget these…", () => openForgetDialog(), { icon: "delete", style: "danger" }),
  );
}

/** A link that applies `changes` to the route. */
const renderOption = (key, changes, isCurrent, label, count) =>
  h(
    "a",
    { href: buildLink(changes), "aria-current": isCurrent && "true", "data-key": key },
    label,
    count !== undefined && h("span", { class: "count" }, " ", formatNumber(count)),
  );

function renderFilters({ category_counts, tags }) {
  const categoryCounts = selectFacet(category_counts, "category");
  const category = getRoute().get("category");
  const selectedTags = getRoute().getAll("tag");
  const isExpanded = getRoute().has("all_tags");
  const shownTags = tags.filter(
    ({ tag }, index) => isExpanded || index < COLLAPSED_TAG_COUNT || selectedTags.includes(tag),
  );
  const unlistedTags = selectedTags.filter((tag) => !tags.some((other) => other.tag === tag)).map((tag) => ({ tag }));
  return h(
    "nav",
    { class: "filters", "aria-label": "Filters" },
    h("h2", {}, "Category"),
    h(
      "div",
      { class: "menu" },
      renderOption("category", { category: null }, !category, h("span", {}, "All"), sumCounts(categoryCounts)),
      CATEGORIES.map((name) => {
        const label = h("span", { class: `category ${name}` }, capitalize(name));
        const count = sumCounts(categoryCounts.filter(({ value }) => value === name));
        return renderOption(`category-${name}`, { category: name }, name === category, label, count);
      }),
    ),
    h("h2", {}, "Tags"),
    h(
      "div",
      { class: "cloud" },
      [...unlistedTags, ...shownTags].map(({ tag, memories }) => {
        const isSelected = selectedTags.includes(tag);
        const nextTags = isSelected ? selectedTags.filter((other) => other !== tag) : [...selectedTags, tag];
        return renderOption(`tag-${tag}`, { tag: nextTags }, isSelected, h("bdi", {}, tag), memories);
      }),
      tags.length > COLLAPSED_TAG_COUNT &&
        renderOption("all-tags", { all_tags: isExpanded ? null : 1 }, false, isExpanded ? "Fewer" : "More…"),
      tags.length + unlistedTags.length === 0 && h("p", { class: "muted" }, "None of these memories has a tag."),
    ),
  );
}

function renderToolbar(agentCounts) {
  const agent = getRoute().get("agent");
  const sort = getRoute().get("sort") ?? SORT_ORDERS[0];
  const agents = agentCounts.filter(({ value }) => value !== null);
  if (agent !== null && !agents.some(({ value }) => value === agent)) agents.push({ value: agent, memories: 0 });
  return h(
    "div",
    { class: "toolbar" },
    h(
      "nav",
      { class: "tabs", "aria-label": "Agents" },
      renderOption("agent", { agent: null }, agent === null, "Everyone", sumCounts(agentCounts)),
      agents.map(({ value, memories }) =>
        renderOption(`agent-${value}`, { agent: value }, value === agent, h("bdi", {}, value), memories),
      ),
    ),
    h(
      "nav",
      { class: "segments", "aria-label": "Order" },
      SORT_ORDERS.map((name) => renderOption(`sort-${name}`, { sort: name }, name === sort, capitalize(name))),
    ),
  );
}

function renderList({ memories, has_more }) {
  const page = Number(getRoute().get("page") ?? 1);
  const renderLink = (label, href) => h("a", { class: "button", href, "data-key": label }, label);
  if (memories.length === 0) {
    if (page > 1)
      return renderEmptyState("This page is past the end of the list", renderLink("First page", buildLink({})));
    if (!hasFilters()) return renderEmptyState("Every memory here is replaced or expired");
    return renderEmptyState("No memory matches these filters", renderLink("Clear filters", buildUnfilteredLink()));
  }
  return [
    h(
      "ol",
      { class: "rows" },
      memories.map((memory) => renderRow(memory)),
    ),
    (has_more || page > 1) &&
      h(
        "nav",
        { class: "pager", "aria-label": "Pages" },
        h("span", { class: "muted" }, `Page ${formatNumber(page)}, ${formatMemoryCount(memories.length)}`),
        page > 1 && renderLink("Previous", buildLink({ page: page - 1 })),
        has_more && renderLink("Next", buildLink({ page: page + 1 })),
      ),
  ];
}

function renderWelcome({ space, spaces, can_write }) {
  const spaceOption = space === "default" ? "" : ` --space='${space.replaceAll("'", "'\\''")}'`;
  const renderCommand = (label, command) => h("li", {}, label, h("code", {}, command));
  return h(
    "section",
    { class: "card empty welcome" },
    h("img", { src: "/ui/icon.svg", alt: "", width: 48, height: 48 }),
    h("h1", {}, "Nothing remembered yet"),
    h(
      "p",
      { class: "muted" },
      "Memories appear here as they are stored.",
      spaces.some((other) => other !== space) && " There are other spaces, in the picker above.",
    ),
    can_write && renderButton("Add a memory", openAddDialog, { icon: "add", style: "solid" }),
    h(
      "ul",
      {},
      renderCommand("Store one from a terminal", `pgmind store "Builds run on Buildkite" --source me${spaceOption}`),
      renderCommand("Give your coding agent a memory", "pgmind mcp config claude-code"),
      renderCommand("Or explore an example, in a space of its own", "pgmind demo --keep"),
    ),
  );
}
