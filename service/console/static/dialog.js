// Asks before an action, says when it is under way, and stays open with the reason if the server refuses it.

import { fill, h } from "./dom.js";
import { refresh } from "./router.js";
import { sentence } from "./sentences.js";
import { form, toast, whileBusy } from "./widgets.js";

const UNDER_WAY = "Under way. It goes ahead even if you close this.";

/** `act` gets the form's fields. `done` gets its result, unless the person has gone to another page meanwhile. */
export function ask({ title, content, verb, dangerous = false, act, done }) {
  const from = location.hash;
  const [progress, refusal] = [h("p.progress", { role: "status" }), h("p.refusal", { role: "alert" })];
  const confirm = h(dangerous ? "button.danger" : "button.primary", verb);
  // So that a stray Enter destroys nothing.
  const dismiss = h("button", { type: "button", autofocus: dangerous, onclick: () => dialog.close() }, "Cancel");
  let lastError = null;

  async function carryOut(fields) {
    lastError = null;
    fill(refusal);
    fill(progress, UNDER_WAY);
    // What has been sent can't be called back, so nothing may offer to cancel it.
    fill(dismiss, "Close");
    const result = await act(fields);
    dialog.close();
    if (location.hash === from) await done(result);
    else toast(`${verb}: done.`);
  }

  function report(error) {
    lastError = error;
    fill(progress);
    if (!error.mayHaveGoneAhead) fill(dismiss, "Cancel");
    if (dialog.open) fill(refusal, sentence(error));
    else toast(sentence(error), "bad");
  }

  function onclose() {
    dialog.remove();
    // Either way, the page behind no longer shows how things are.
    if (location.hash === from && (lastError?.mayHaveGoneAhead || lastError?.isOutOfDate)) refresh();
  }

  const submit = (fields) => whileBusy(confirm, () => carryOut(fields), report);
  const parts = [h("h2", title), content, progress, refusal, h("div.actions", dismiss, confirm)];
  const dialog = h("dialog", { "aria-label": title, onclose }, form("form.stack", submit, parts));
  document.body.append(dialog);
  dialog.showModal();
}

export const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
