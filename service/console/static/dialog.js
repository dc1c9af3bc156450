// Asks before an action, and stays open with the reason if the server refuses it.

import { fill, h } from "./dom.js";
import { form, toast, whileBusy } from "./widgets.js";

/** `act` gets the form's fields. `done` gets its result, unless the person has gone to another page meanwhile. */
export function ask({ title, content, verb, dangerous = false, act, done }) {
  const from = location.hash;
  const refusal = h("p.refusal", { role: "alert" });
  const confirm = h(dangerous ? "button.danger" : "button.primary", verb);
  // So that a stray Enter destroys nothing.
  const cancel = h("button", { type: "button", autofocus: dangerous, onclick: () => dialog.close() }, "Cancel");
  const carryOut = async (fields) => {
    fill(refusal);
    const result = await act(fields);
    dialog.close();
    if (location.hash === from) await done(result);
  };
  const report = (message) => (dialog.open ? fill(refusal, message) : toast(message, "bad"));
  const submit = (fields) => whileBusy(confirm, () => carryOut(fields), report);
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    form("form.stack", submit, h("h2", title), content, refusal, h("div.actions", cancel, confirm)),
  );
  document.body.append(dialog);
  dialog.showModal();
}

export const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
