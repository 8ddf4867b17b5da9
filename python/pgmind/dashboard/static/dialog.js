// A modal form that makes one change.

import { announce, h } from "./dom.js";
import { formatError } from "./format.js";

/**
 * Opens the dialog, and returns its submit button and error element. `submit` receives the form's fields and resolves
 * to `{ message, link }`. If it fails, the dialog stays open with the error and the user's input.
 */
export function openDialog({ title, body, submitLabel, submit, isDestructive = false, isWide = false }) {
  const errorText = h("p", { class: "error", role: "alert" });
  const submitButton = h("button", { class: isDestructive ? "solid danger" : "solid" }, submitLabel);
  const cancelButton = h(
    "button",
    { type: "button", autofocus: isDestructive, onclick: () => dialog.close() },
    "Cancel",
  );

  async function handleSubmit(event) {
    event.preventDefault();
    errorText.textContent = "";
    submitButton.disabled = true;
    try {
      const { message, link } = await submit(new FormData(event.target));
      announce(message);
      // A user who closed the dialog during a slow write may have moved to another page.
      if (dialog.open && link) location[isDestructive ? "replace" : "assign"](link);
      dialog.close();
    } catch (error) {
      if (dialog.open) errorText.textContent = formatError(error);
      else announce(formatError(error), null);
      submitButton.disabled = false;
      // Disabling the focused button moved the focus to the body.
      if (dialog.open && !dialog.contains(document.activeElement)) submitButton.focus();
    }
  }

  const dialog = h(
    "dialog",
    { class: isWide && "wide", "aria-labelledby": "dialog-title", onclose: () => dialog.remove() },
    h(
      "form",
      { onsubmit: handleSubmit },
      h("h2", { id: "dialog-title" }, title),
      body,
      errorText,
      h("div", { class: "actions" }, cancelButton, submitButton),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return { submitButton, errorText };
}

export const renderScrollRegion = (label) =>
  h("div", { class: "scroll-region", tabindex: 0, role: "region", "aria-label": label });
