// Formatting of numbers, dates and errors. Every instant is shown in the browser's time zone.

export const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const formatNumber = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });

// Rounds down, so that a fading memory never shows 40%. The tolerance lets a new one show its importance.
export const formatPercent = (fraction) => `${Math.floor(100 * fraction + 0.05)}%`;

export const formatCount = (count, singular, plural = `${singular}s`) =>
  `${formatNumber(count)} ${count === 1 ? singular : plural}`;

export const formatMemoryCount = (count) => formatCount(count, "memory", "memories");

export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// A date without a time is the same day in every zone.
export const formatDate = (iso) =>
  new Date(iso).toLocaleDateString(undefined, { dateStyle: "medium", timeZone: iso.length > 10 ? undefined : "UTC" });

export const formatDateTime = (iso) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** By default `discovered_on` is the UTC date of `created_at`. Then it stands for that instant. */
export const formatDiscoveryDate = ({ discovered_on, created_at }) =>
  formatDate(new Date(created_at).toISOString().startsWith(discovered_on) ? created_at : discovered_on);

// A libpq message may already end with a punctuation mark.
export const formatError = ({ message, hint }) =>
  `${capitalize(message)}${/[.?!]$/.test(message) ? "" : "."} ${hint ?? ""}`;
