// Requests to the dashboard's server.

import { announce } from "./dom.js";
import { applyChanges, getRoute } from "./router.js";

const READ_TIMEOUT_MS = 30_000;
const SLOW_WRITE_MS = 1500;

class ApiError extends Error {
  /** `status` is undefined if no response arrived. */
  constructor(message, hint, status) {
    super(message);
    Object.assign(this, { hint, status });
  }
}

async function sendRequest(url, options) {
  const headers = { authorization: `Bearer ${encodeURIComponent(localStorage.getItem("token"))}` };
  const response = await fetch(url, { ...options, headers }).catch((error) => {
    if (error.name === "TimeoutError") throw new ApiError("the request timed out");
    throw new ApiError("the dashboard's server can't be reached", "If it has stopped, run `pgmind ui`.");
  });
  const body = await response.json().catch(() => ({ error: `the response (status ${response.status}) is not JSON` }));
  if (body.error) throw new ApiError(body.error, body.hint, response.status);
  return body;
}

/** Sends a GET with the route's parameters and `changes`. A null `timeoutMs` means no timeout. */
export const fetchData = (path, changes = {}, timeoutMs = READ_TIMEOUT_MS) =>
  sendRequest(`/api/${path}?${applyChanges(getRoute(), changes)}`, {
    signal: timeoutMs && AbortSignal.timeout(timeoutMs),
  });

let isWritePending = false;

/** Sends a POST for the route's space. One runs at a time: blocked writes would use up the browser's connections. */
export async function sendWrite(path, parameters) {
  if (isWritePending) throw new ApiError("an earlier change is still waiting for the database");
  isWritePending = true;
  const timer = setTimeout(announce, SLOW_WRITE_MS, "Waiting for the database. You can keep browsing.", null);
  try {
    const body = applyChanges(new URLSearchParams(), { space: getRoute().get("space"), ...parameters });
    return await sendRequest(`/api/${path}`, { method: "POST", body });
  } finally {
    isWritePending = false;
    clearTimeout(timer);
    announce("");
    dispatchEvent(new Event("refresh"));
  }
}
