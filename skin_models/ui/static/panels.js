// Panels fetch their own HTML from the server's lab/ routes. The markup says how:
//   data-load      what an element holds, fetched once it shows (with data-lazy: once scrolled to)
//   data-with      a form whose fields go with that request
//   data-on        the things whose change makes it fetch again; a reply names them in X-Changed
//   data-again     in a reply: ask again after this many milliseconds
//   data-get, data-post, data-change, data-upload, data-open   send a request; data-into takes the reply
//   data-reveal    what to scroll to once a button's request has succeeded
//   data-unless    beside data-open: not if this selector matches; data-chosen marks what a visitor asked for
//   data-keep      a box that stays ticked when its panel is filled again
//   data-live      a text field that sends as it is typed in
//   data-download  save the reply as a file
window.lab = (() => {
  const stored = (store, key) => { try { return window[store].getItem(`skin-models ${key}`); } catch { return null; } };
  const store = (where, key, value) => { try { window[where].setItem(`skin-models ${key}`, value); } catch {} };
  const visitor = stored("localStorage", "visitor") ?? crypto.getRandomValues(new Uint32Array(4)).join("");
  store("localStorage", "visitor", visitor);
  const turns = new WeakMap(), held = new WeakMap(), timers = new WeakMap();
  const asked = {}, remembered = {};
  let teacher = stored("sessionStorage", "teacher") ?? "";

  async function request(address, body) {
    const json = body && !(body instanceof Blob);
    const reply = await fetch(`lab/${address.replace("{asked}", new URLSearchParams(asked))}`, {
      method: body ? "POST" : "GET",
      cache: "no-store",
      headers: { "X-Visitor": visitor, "X-Teacher": teacher, ...(json && { "Content-Type": "application/json" }) },
      body: json ? JSON.stringify(body) : body,
    }).catch(() => { throw new Error("The app cannot be reached. Is it still running?"); });
    if (!reply.ok) throw new Error(await reply.text());
    return reply;
  }

  const placeOf = (beside) => beside.closest("form, .actions, .panel, [data-load]") ?? beside.parentElement;
  const retract = (beside) => placeOf(beside).querySelector(":scope > .complaint")?.remove();

  function complain(beside, error) {
    const line = Object.assign(document.createElement("p"), { className: "notice complaint", textContent: error.message });
    line.setAttribute("role", "alert");
    retract(beside);
    placeOf(beside).append(line);
    if (!beside.dataset.load) line.scrollIntoView({ block: "nearest" });
  }

  function fields(form, button) {
    const key = form.dataset.recall, recalled = key && (remembered[key] ?? stored("localStorage", key));
    return { ...Object.fromEntries(new FormData(form, button)), ...(recalled && { remembered: recalled }) };
  }

  function remember(key, value) {
    store("localStorage", key, (remembered[key] = value));
  }

  function signIn(token) {
    store("sessionStorage", "teacher", (teacher = token));
    changed(["teacher"]);
  }

  function swap(target, html) {
    if (held.get(target) === html && !target.querySelector(".complaint, [data-load], input")) return;
    const focused = target.contains(document.activeElement);
    const ticked = [...target.querySelectorAll("[data-keep]:checked")].map((box) => box.name);
    held.set(target, html);
    target.innerHTML = html;
    for (const box of target.querySelectorAll("[data-keep]")) box.checked = ticked.includes(box.name);
    const kept = target.querySelector("[data-keep]:checked");
    if (kept && !into(kept).hasChildNodes()) sendChange(kept);
    if (focused) (target.querySelector("[autofocus]") ?? target.querySelector("button:enabled"))?.focus({ preventScroll: true });
    for (const { dataset } of target.querySelectorAll("template")) {
      if (dataset.remember) remember(dataset.remember, dataset.value);
      if (dataset.signedIn) signIn(dataset.signedIn);
      if (dataset.open && !(dataset.unless && document.querySelector(dataset.unless))) fill(document.querySelector(dataset.into), dataset.open);
    }
    target.dispatchEvent(new Event("filled", { bubbles: true }));
  }

  // Only the latest request for a target may fill it. Resolves to whether this one did.
  async function fill(target, address, body, source) {
    const turn = {}, owner = target ?? source;
    let succeeded = false;
    turns.set(owner, turn);
    target?.toggleAttribute("data-chosen", Boolean(source));
    clearTimeout(timers.get(owner));
    owner.setAttribute("aria-busy", "true");
    try {
      const reply = await request(address, body), html = await reply.text();
      if (turns.get(owner) !== turn) return;
      source?.closest(".panel")?.querySelectorAll(".complaint").forEach((line) => line.remove());
      if (target && reply.status !== 204) swap(target, html);
      changed((reply.headers.get("X-Changed") ?? "").split(" "), target);
      succeeded = true;
    } catch (error) {
      if (turns.get(owner) !== turn) return;
      if (target?.classList.contains("stale")) swap(target, "");
      complain(source?.isConnected ? source : owner, error);
    }
    owner.removeAttribute("aria-busy");
    owner.classList.remove("stale");
    const again = [...owner.querySelectorAll("[data-again]")].find((part) => part.closest("[data-load]") === owner);
    if (again) timers.set(owner, setTimeout(() => renew(owner), again.dataset.again));
    return succeeded;
  }

  function load(host) {
    const form = host.dataset.with && document.querySelector(host.dataset.with);
    return fill(host, host.dataset.load, form && fields(form));
  }

  const watchers = ["100000px", "300px"].map((rootMargin) => new IntersectionObserver((entries, watcher) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) { watcher.unobserve(target); load(target); }
    }
  }, { root: document, rootMargin }));

  function renew(host) {
    if (!host.isConnected) return;
    turns.delete(host);
    host.removeAttribute("aria-busy");
    if (!host.dataset.load) return swap(host, "");
    const lazy = "lazy" in host.dataset;
    if (!lazy && host.checkVisibility?.()) load(host);
    else watchers[Number(lazy)].observe(host);
  }

  function changed(things, except) {
    for (const host of document.querySelectorAll("[data-on]")) {
      const causes = host.dataset.on.split(" ").filter((thing) => thing && things.includes(thing));
      if (!causes.length || host === except) continue;
      // The last image's heat must never lie on the new photograph.
      host.classList.toggle("stale", Boolean(host.dataset.load) && (causes.includes("image") || host.classList.contains("stale")));
      renew(host);
    }
  }

  function ask(choices) {
    const things = Object.keys(choices).filter((key) => choices[key] !== asked[key]);
    Object.assign(asked, choices);
    // A panel's complaints go when it is filled again; nothing else would clear the others.
    document.querySelectorAll(".complaint:not(.panel *)").forEach((line) => line.remove());
    changed(things);
  }

  function into(source) {
    const wanted = source.closest("[data-into]")?.dataset.into;
    return wanted === "closest" ? source.closest("[data-load]") : wanted ? document.querySelector(wanted) : null;
  }

  async function act(source, address, body) {
    if (source.classList.contains("sent") || (source.dataset.confirm && !confirm(source.dataset.confirm))) return;
    const target = into(source), reveal = source.closest("[data-reveal]")?.dataset.reveal;
    source.classList.add("sent");
    const succeeded = await fill(target, address, body, source);
    source.classList.remove("sent");
    const news = reveal ? document.querySelector(reveal) : source.dataset.get && target;
    if (succeeded) news?.scrollIntoView({ behavior: "smooth", block: "nearest" });
  }

  function save(blob, name) {
    const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }

  async function download(button) {
    // Until the new answer comes, `asked` names the last image and model.
    if (button.dataset.download.includes("{asked}") && button.closest(".analysing, .switching")) return;
    button.classList.add("sent");
    try {
      const reply = await request(button.dataset.download);
      retract(button);
      save(await reply.blob(), decodeURIComponent(reply.headers.get("Content-Disposition").split("''")[1]));
    } catch (error) { complain(button, error); }
    button.classList.remove("sent");
  }

  document.addEventListener("submit", (event) => {
    const form = event.target, button = event.submitter;
    if (!form.closest(".panel")) return;
    event.preventDefault();
    const address = button?.dataset.post ?? form.dataset.post;
    if (address) act(button ?? form, address, fields(form, button));
  });

  document.addEventListener("click", ({ target }) => {
    const button = target.closest("button[type=button]");
    if (button?.dataset.download) download(button);
    else if (button?.dataset.get) act(button, button.dataset.get);
    else if (button?.dataset.post) act(button, button.dataset.post, {});
    else if (button?.matches("[data-sign-out]")) signIn("");
    else if (button?.dataset.forget && confirm(button.dataset.confirm)) {
      remember(button.dataset.forget, "[]");
      renew(button.closest("[data-load]"));
    }
  });

  // A slider or a live field sends as it changes, but never has more than one request under way.
  const latest = new WeakMap();
  async function sendChange(control) {
    const scope = control.closest("[data-change]");
    if (!scope?.dataset.change) return;
    const underWay = latest.has(scope), target = into(scope);
    latest.set(scope, fields(scope.closest("form")));
    if (underWay) return;
    let sent;
    do {
      sent = latest.get(scope);
      await fill(target, scope.dataset.change, sent, scope);
    } while (latest.get(scope) !== sent && (scope.isConnected || !target));
    latest.delete(scope);
  }

  const isLive = (control) => control.matches("[type=range], [data-live]");
  document.addEventListener("input", ({ target }) => isLive(target) && sendChange(target));
  document.addEventListener("change", async ({ target }) => {
    if (!target.dataset.upload) return isLive(target) || sendChange(target);
    const [file] = target.files;
    if (file?.size > target.dataset.most) complain(target, new Error(`${file.name} is larger than the limit of ${target.dataset.most / 2 ** 30} GB.`));
    else if (file) await act(target, `${target.dataset.upload}?name=${encodeURIComponent(file.name)}`, file);
    target.value = "";
  });

  const known = new WeakSet();
  function adopt() {
    for (const host of document.querySelectorAll("[data-load]")) {
      if (!known.has(host)) { known.add(host); renew(host); }
    }
  }
  new MutationObserver(adopt).observe(document.documentElement, { childList: true, subtree: true });
  adopt();

  return { asked, ask, request, renew, complain, retract, save, sendChange };
})();
