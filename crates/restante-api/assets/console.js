// What the console adds to pages that already work: live numbers, and keys.

/** @returns {HTMLElement[]} */
function liveParts() {
  return [...document.querySelectorAll("[data-live]")].filter((part) => part instanceof HTMLElement);
}

/**
 * Whether replacing the part would take away what someone is selecting or has tabbed to.
 * @param {HTMLElement} part
 * @returns {boolean}
 */
function isInUse(part) {
  const selection = getSelection();
  const selects = selection !== null && !selection.isCollapsed && part.contains(selection.anchorNode);
  return selects || part.querySelector("a:focus-visible") !== null;
}

/** @returns {Promise<void>} */
async function refresh() {
  const reply = await fetch(location.href);
  if (!reply.ok) throw new Error(reply.statusText);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  for (const part of liveParts()) {
    const fresh = page.getElementById(part.id);
    if (fresh && !fresh.isEqualNode(part) && !isInUse(part)) part.replaceWith(fresh);
  }
}

/** Refreshes the live parts for as long as the server marks any, and says so when it cannot. */
function stayLive() {
  const seconds = Number(liveParts()[0]?.dataset.live);
  if (!seconds) return;
  setTimeout(async () => {
    if (!document.hidden) {
      const failed = await refresh().then(() => false, () => true);
      document.body.classList.toggle("offline", failed);
    }
    stayLive();
  }, seconds * 1000);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const types = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (types || event.ctrlKey || event.metaKey || event.altKey) return;
  const query = document.getElementById("q");
  if (event.key === "/" && query) {
    event.preventDefault();
    query.focus();
  } else if (event.key === "j" || event.key === "k") {
    const rows = [...document.querySelectorAll("a.row")].filter((row) => row instanceof HTMLElement);
    const current = rows.findIndex((row) => row === document.activeElement);
    rows[Math.max(0, current + (event.key === "j" ? 1 : -1))]?.focus();
  }
}

/** The button sends what was previewed, so it must not look as if it sent what was typed since. */
function outdatePreview() {
  const preview = document.getElementById("preview");
  preview?.classList.add("outdated");
  preview?.querySelector("button")?.setAttribute("disabled", "");
}

document.addEventListener("keydown", onKey);
document.getElementById("order")?.addEventListener("input", outdatePreview);
stayLive();
