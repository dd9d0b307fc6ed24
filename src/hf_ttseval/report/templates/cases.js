"use strict";
// The case table. Users' words only ever become text nodes and attribute values.
(() => {
  const PAGE = 25;
  const LONGEST_STRETCH = 160;
  const byId = (id) => document.getElementById(id);
  const data = (name) => JSON.parse(byId(`data-${name}`).textContent);
  const { runs, metrics, featured } = data("setup");
  const cases = data("cases");
  const folders = data("folders");
  const embedded = data("audio");
  const featuredCases = new Set(featured.map((position) => cases[position]));
  const [table, search, show, basis, player] = ["table", "search", "show", "basis", "player"].map(byId);
  // `only` is a narrower filter that a click elsewhere on the page has set.
  const view = { column: metrics.length ? "0" : "id", descending: metrics[0]?.higher === false, only: null, matches: [], shown: 0 };

  function element(tag, attributes, ...children) {
    const made = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) if (value != null) made.setAttribute(name, value);
    made.append(...children.filter((child) => child));
    return made;
  }

  function format(metric, value, signed) {
    if (value === null) return "n/a";
    const digits = metric.percent ? `${(100 * value).toFixed(1)}%` : `${value.toFixed(metric.digits)}\u00a0${metric.unit}`.trim();
    return (signed && value > 0 ? "+" : "") + digits;
  }

  function difference(value, base) {
    return value === null || base === null ? null : value - base;
  }

  // Playing

  let pressed = null;
  let linkedFile = null;

  function play(button, audio, label) {
    if (button === pressed && !player.paused) return player.pause();
    pressed?.setAttribute("aria-pressed", false);
    pressed = button;
    linkedFile = "embedded" in audio ? null : folders[audio.folder] + encodeURIComponent(audio.name);
    player.src = linkedFile ?? embedded[audio.embedded];
    byId("playing").textContent = label;
    byId("dock").hidden = false;
    player.play().catch(() => {}); // either interrupted by the next clip, or reported by the error event
  }

  for (const event of ["play", "pause", "ended"]) {
    player.addEventListener(event, () => pressed?.setAttribute("aria-pressed", !player.paused));
  }
  player.addEventListener("error", () => {
    pressed?.setAttribute("aria-pressed", false);
    byId("playing").textContent = linkedFile
      ? `This clip is not held in the page, and ${linkedFile} cannot be played from here.`
      : "This browser cannot play MP3.";
  });

  function playButton(audio, label) {
    if (!audio) return null;
    const button = element("button", {
      class: "embedded" in audio ? "play embedded" : "play",
      "aria-label": `Play ${label}`,
      title: audio.absent,
      disabled: audio.absent && "",
    });
    button.addEventListener("click", () => play(button, audio, label));
    return button;
  }

  // Rows

  function shortened(tag, words) {
    if (words.length <= LONGEST_STRETCH) return element(tag, {}, words);
    const rest = element("button", { class: "link" }, `all ${words.split(" ").length} words`);
    const made = element(tag, {}, `${words.slice(0, LONGEST_STRETCH)}… `, rest);
    rest.addEventListener("click", () => made.replaceChildren(words));
    return made;
  }

  function transcript(take) {
    if (take.error || !take.words) return [element("span", { class: "muted" }, take.error)];
    if (!take.words.length) return [element("span", { class: "muted" }, take.reading ? `✓ read as “${take.reading}”` : "✓ heard as written")];
    return take.words.flatMap(([kind, target, heard]) => {
      if (kind === "e") return [target, " "];
      const parts = [target && element("del", {}, target), target && heard && " ", heard && shortened("ins", heard)];
      return [element("span", { class: `words ${kind}` }, ...parts), " "];
    });
  }

  function valueCell(each, run, column) {
    const metric = metrics[column];
    const value = each.takes[run].values[column];
    const change = difference(value, each.takes[0].values[column]) ?? 0;
    const shown = format(metric, change, true);
    const tone = change > 0 === metric.higher ? "better" : "worse";
    const note = parseFloat(shown) !== 0 && element("small", { class: tone }, shown);
    return element("td", { class: "number", "data-label": metric.label }, format(metric, value), note);
  }

  function who(colour, button, ...label) {
    return element("td", { class: `who c${colour % 8}` }, element("div", {}, button, element("span", {}, ...label)));
  }

  function takeRow(each, take, run) {
    const { name, colour } = runs[run];
    const seconds = take.seconds && element("small", {}, `${take.seconds.toFixed(1)}\u00a0s`);
    const flags = (take.flags ?? []).map((flag) => element("span", { class: "flag" }, flag.replaceAll("_", " ")));
    return element(
      "tr",
      {},
      who(colour, playButton(take.audio, `${name}: ${each.id}`), name, " ", seconds),
      element("td", { class: "said", title: take.heard }, ...flags, ...transcript(take)),
      ...metrics.map((_, column) => valueCell(each, run, column)),
    );
  }

  function caseBody(each) {
    const label = each.prompt && element("span", { class: "muted", title: each.promptText }, "prompt");
    const about = element("small", { class: "about" }, each.id, each.speaker && ` · speaker ${each.speaker}`);
    const text = element("bdi", {}, each.text);
    const target = element("th", { class: "target", scope: "rowgroup", colspan: metrics.length + 1 }, text, about);
    const head = element("tr", {}, who(7, playButton(each.prompt, `prompt: ${each.id}`), label), target);
    return element("tbody", { "data-id": each.id }, head, ...each.takes.map((take, run) => takeRow(each, take, run)));
  }

  // Filtering and sorting

  function isShown(each) {
    if (show.value === "featured") return featuredCases.has(each);
    if (show.value === "errors") return each.takes.some((take) => take.words?.length);
    return show.value === "all" || each.takes.some((take) => take.flags?.includes(show.value.slice("flag:".length)));
  }

  function holds(each, terms) {
    each.searched ??= [each.id, each.speaker, each.text, ...each.takes.map((take) => take.heard)].join(" ").toLowerCase();
    return terms.every((term) => each.searched.includes(term));
  }

  function order() {
    if (view.column === "id") {
      const { compare } = new Intl.Collator(undefined, { numeric: true });
      return (one, other) => compare(one.id, other.id);
    }
    const [kind, run] = basis.value.split(":");
    const key = ({ takes }) => difference(takes[run].values[view.column], kind === "change" ? takes[0].values[view.column] : 0);
    const last = (view.descending ? -1 : 1) * Number.MAX_VALUE; // cases without a value, in either direction
    return (one, other) => (key(one) ?? last) - (key(other) ?? last);
  }

  function showMore(count) {
    table.append(...view.matches.slice(view.shown, view.shown + count).map(caseBody));
    view.shown = Math.min(view.matches.length, view.shown + count);
    byId("more").hidden = view.shown === view.matches.length;
  }

  function refresh() {
    const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const ascending = order();
    view.matches = cases
      .filter((each) => isShown(each) && (view.only?.(each) ?? true) && (!terms.length || holds(each, terms)))
      .sort(view.descending ? (one, other) => ascending(other, one) : ascending);
    view.shown = 0;
    table.replaceChildren(table.tHead);
    showMore(PAGE);
    byId("count").textContent = `${view.matches.length} of ${cases.length} cases`;
    byId("clear").hidden = !view.only;
    for (const button of table.tHead.querySelectorAll("button")) {
      const direction = view.descending ? "descending" : "ascending";
      if (button.dataset.sort === view.column) button.parentNode.setAttribute("aria-sort", direction);
      else button.parentNode.removeAttribute("aria-sort");
    }
  }

  function sortBy(column) {
    const worstIsHighest = column !== "id" && !metrics[column].higher;
    view.descending = column === view.column ? !view.descending : worstIsHighest;
    view.column = column;
    refresh();
  }

  function narrowTo(only, label, shown = "all") {
    [view.only, search.value, show.value] = [only, "", shown];
    byId("clear").textContent = `✕ ${label}`;
    refresh();
    byId("cases").scrollIntoView();
  }

  function hasError(take, { target, heard }) {
    return take.words?.some(([kind, targets, heards]) => {
      if (kind === "e") return false;
      const [ours, theirs] = [targets.split(" "), heards.split(" ")];
      return (targets ? ours : theirs).some((_, at) => (ours[at] ?? "") === target && (theirs[at] ?? "") === heard);
    });
  }

  function onClick(selector, act) {
    for (const button of document.querySelectorAll(selector)) button.addEventListener("click", () => act(button.dataset));
  }

  onClick("[data-sort]", ({ sort }) => sortBy(sort));
  onClick("[data-case]", (chosen) => narrowTo((each) => each.id === chosen.case, chosen.case));
  onClick("[data-flag]", ({ flag }) => narrowTo(null, "", `flag:${flag}`));
  onClick(".word-error", (error) => {
    const label = [error.target, error.heard].filter(Boolean).join(" → ");
    narrowTo((each) => each.takes.some((take) => hasError(take, error)), label);
  });
  onClick("#clear", () => narrowTo(null, ""));
  onClick("#more", () => showMore(4 * PAGE));
  for (const control of [search, show, basis]) control.addEventListener("input", refresh);
  refresh();
})();
