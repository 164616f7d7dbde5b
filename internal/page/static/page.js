// Keeps the page up to date, filters as one types, and copies. The server does all the rendering.
"use strict";

const refreshEvery = 5000;
const focusable = "a, button, pre";
const rendered = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part, part.innerHTML]));
let latest = 0;

// A part that a person is selecting text in is left alone, and one with the focus keeps it.
function replace(part, fresh) {
  const selection = getSelection();
  if (!fresh || rendered.get(part) === fresh.innerHTML || (!selection.isCollapsed && selection.containsNode(part, true))) return;
  rendered.set(part, fresh.innerHTML);
  const focused = [...part.querySelectorAll(focusable)].indexOf(document.activeElement);
  part.replaceChildren(...fresh.childNodes);
  part.querySelectorAll(focusable)[focused]?.focus({ preventScroll: true });
}

async function refresh() {
  const mine = ++latest;
  let page;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(3 * refreshEvery) });
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    // The notice below says so.
  }
  if (mine !== latest) return;
  const answered = Boolean(page?.getElementById("summary"));
  document.getElementById("unreachable").hidden = answered;
  if (!answered) return;
  document.title = page.title;
  for (const part of rendered.keys()) replace(part, page.getElementById(part.id));
}

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, refreshEvery);
}

// Browsers give the clipboard's own interface only to localhost and https.
async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const put = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", put);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", put);
  if (!copied) throw new Error("the browser refused");
}

document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".code button")) return;
  target.textContent = await copy(target.previousElementSibling.textContent).then(() => "Copied", () => "Failed");
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

document.querySelector("input[name=q]")?.addEventListener("input", ({ target }) => {
  history.replaceState(null, "", "?" + new URLSearchParams({ q: target.value }));
  refresh();
});

document.addEventListener("visibilitychange", () => document.hidden || refresh());
document.documentElement.classList.add("scripted");
setTimeout(keepFresh, refreshEvery);
