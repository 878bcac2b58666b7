// What the console adds to pages that already work: live numbers, drafts, and keys.

const live = document.getElementById("live");
const stale = document.getElementById("stale");

/**
 * Makes a node like its fresh copy. It stays in place, and so keeps its focus, its scroll and what was typed or unfolded.
 * @param {ChildNode} node
 * @param {ChildNode} fresh
 */
function update(node, fresh) {
  if (!(node instanceof Element && fresh instanceof Element) || node.tagName !== fresh.tagName || node.id !== fresh.id) {
    if (!node.isEqualNode(fresh)) node.replaceWith(fresh);
    return;
  }
  // A form must not change under someone who is about to send it.
  if (node.tagName === "FORM") {
    const purpose = (/** @type {Element} */ form) => [form.getAttribute("action"), form.querySelector("button")?.textContent].join();
    if (purpose(node) !== purpose(fresh)) node.replaceWith(fresh);
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  updateChildren(node, fresh);
}

/**
 * @param {Element} node
 * @param {Element} fresh
 */
function updateChildren(node, fresh) {
  const kind = (/** @type {ChildNode} */ child) => (child instanceof Element ? `${child.tagName}#${child.id}.${child.classList[0]}` : "");
  let next = node.firstChild;
  const wanted = [...fresh.childNodes];
  for (const [index, child] of wanted.entries()) {
    // A notice that has come or gone must not make all that follows it look new.
    while (next && kind(next) !== kind(child) && !wanted.slice(index).some((later) => next && kind(later) === kind(next))) {
      const gone = next;
      next = next.nextSibling;
      gone.remove();
    }
    if (next && kind(next) === kind(child)) {
      const same = next;
      next = next.nextSibling;
      update(same, child);
    } else {
      node.insertBefore(child, next);
    }
  }
  while (next) {
    const gone = next;
    next = next.nextSibling;
    gone.remove();
  }
}

/**
 * Whether a refresh could take away what someone is selecting, or change the link that they have tabbed to.
 * @returns {boolean}
 */
function isInUse() {
  return getSelection()?.isCollapsed === false || document.querySelector("#live a:focus-visible") !== null;
}

/**
 * @param {HTMLElement} part
 * @returns {Promise<string>} Why it failed, if it did.
 */
async function refresh(part) {
  const reply = await fetch(location.href).catch(() => null);
  if (!reply) return "The server does not answer.";
  const page = new DOMParser().parseFromString(await reply.text().catch(() => ""), "text/html");
  const fresh = page.getElementById("live");
  if (reply.status === 401) return "Your session has ended; reload to sign in.";
  if (!reply.ok || !fresh) return fresh?.querySelector("[role=alert]")?.textContent ?? `The server answers with ${reply.status}.`;
  if (!isInUse()) update(part, fresh);
  restoreDrafts();
  return "";
}

/**
 * Refreshes the page for as long as the server marks it as live, and says so when it cannot.
 * @param {number} took How many milliseconds the last refresh took. A slow page is asked for less often.
 */
function stayLive(took) {
  const seconds = Number(live?.dataset.live);
  if (!live || !stale || !seconds) return;
  setTimeout(async () => {
    const began = performance.now();
    if (!document.hidden) {
      const failure = await refresh(live);
      stale.hidden = !failure;
      stale.textContent = failure && `These numbers are not current. ${failure}`;
    }
    stayLive(performance.now() - began);
  }, Math.max(seconds * 1000, Math.min(took * 5, 30_000)));
}

/** Brings back what was typed before a reload. */
function restoreDrafts() {
  for (const box of document.querySelectorAll("textarea[data-draft]")) {
    if (box instanceof HTMLTextAreaElement) box.value ||= sessionStorage.getItem(location.pathname) ?? "";
  }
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

/** @param {Event} event */
function onInput({ target }) {
  if (target instanceof HTMLTextAreaElement && "draft" in target.dataset) sessionStorage.setItem(location.pathname, target.value);
  // The server would refuse to send what it has not previewed.
  if (target instanceof Element && target.closest("#options")) {
    document.getElementById("preview")?.classList.add("outdated");
    document.getElementById("send")?.setAttribute("disabled", "");
  }
}

/** What an action did is said once: a reload or a shared link does not say it again. */
function forgetAction() {
  const address = new URL(location.href);
  if (!address.searchParams.has("did")) return;
  if (address.searchParams.get("did") === "note") sessionStorage.removeItem(location.pathname);
  for (const name of ["did", "n", "again"]) address.searchParams.delete(name);
  history.replaceState(null, "", address);
}

document.addEventListener("keydown", onKey);
document.addEventListener("input", onInput);
// After Back, the browser may show the page as it was left.
addEventListener("pageshow", (event) => event.persisted && location.reload());
forgetAction();
restoreDrafts();
stayLive(0);
