import { fill, h } from "../dom.js";
import { sentence } from "../sentences.js";
import { brand } from "../shell.js";
import { field, form, whileBusy } from "../widgets.js";

export const UNKNOWN_TOKEN = "The server doesn't know that token. It may have been revoked.";

export function signInPage(enter, reason) {
  const refusal = h("p.refusal", { role: "alert" }, reason);
  const button = h("button.primary", "Sign in");
  const attempt = (token) =>
    enter(token.trim()).catch((error) =>
      fill(refusal, error.reason === "unauthenticated" ? UNKNOWN_TOKEN : sentence(error)),
    );
  return h(
    "main.sign-in",
    h("div.brand", brand()),
    form(
      "form.panel.stack",
      ({ token }) => whileBusy(button, () => attempt(token)),
      h("h1", "Sign in"),
      h("p.about", "Run ", h("code", "backstory open"), ", or paste a token."),
      field("Token", h("input", { name: "token", type: "password", required: true, autocomplete: "current-password" })),
      refusal,
      button,
    ),
    h("p.quiet", "No token? Whoever runs this server can make one with ", h("code", "backstory token create"), "."),
  );
}
