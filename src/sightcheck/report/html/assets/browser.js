
// Filters, searches and pages through the items. Only one page of them is ever in the document.

const PAGE = 20;
const [benchmark, show, tag, search, cards, key] = ["benchmark", "show", "tag", "search", "cards", "key"]
  .map((id) => document.getElementById(id));

const isWrong = (answer) => answer.verdict === "wrong" || answer.verdict === "unparsed";
const isRight = (answer) => answer.verdict === "right";
const isAnswered = (answer) => answer.verdict !== "failed" && answer.verdict !== "missing";
const turned = (from, to) => ([first, ...later]) => from(first) && later.some(to);

// Each is asked of an item's answers from the runs that are ticked.
const FILTERS = {
  All: () => true,
  "Wrong or unparsed": (answers) => answers.some(isWrong),
  Unparsed: (answers) => answers.some((answer) => answer.verdict === "unparsed"),
  Right: (answers) => answers.every(isRight),
  "Failed or missing": (answers) => !answers.every(isAnswered),
  "Cut off, empty or refused": (answers) => answers.some((answer) => answer.finish),
  "Published protocol differs": (answers) => answers.some((answer) => answer.published),
  "Runs differ": (answers) =>
    new Set(answers.filter(isAnswered).map((answer) => answer.reading ?? isRight(answer))).size > 1,
  "Fixed since the first run": turned(isWrong, isRight),
  "Broken since the first run": turned(isRight, isWrong),
};

let found = [];
let page = 0;

function strings(value) {
  if (typeof value === "string") return [value];
  return value && typeof value === "object" ? Object.values(value).flatMap(strings) : [];
}

const tagsOf = ({ item, answers }) => [item, ...answers].flatMap((part) => part.tags ?? []);

function contains({ item, answers }, phrase) {
  const caption = (answer) => (answer.text ?? []).map((piece) => (Array.isArray(piece) ? piece[0] : piece));
  item.searched ??= strings([item.id, item.question, item.legend, item.truth]).join("\n").toLowerCase();
  for (const answer of answers) {
    const facts = (answer.facts ?? []).map(([, value]) => value);
    answer.searched ??= strings([caption(answer).join(""), facts, answer.judged]).join("\n").toLowerCase();
  }
  return [item, ...answers].some((part) => part.searched.includes(phrase));
}

// Lists the choices that have items, and always the chosen one.
function offer(select, counts, chosen) {
  const kept = [...counts].filter(([name, count], place) => count || name === chosen || place === 0);
  select.replaceChildren(
    ...kept.map(([name, count]) => new Option(`${name || "All"} (${count.toLocaleString("en")})`, name)),
  );
  select.value = chosen;
}

function update(shown = show.value, tagged = tag.value) {
  const items = data.items[benchmark.value] ?? [];
  const phrase = search.value.trim().toLowerCase();
  const matching = items
    .map((item) => ({ item, answers: item.answers.filter((answer) => runBoxes[answer.run].checked) }))
    .filter((entry) => entry.answers.length > 0 && (!phrase || contains(entry, phrase)));
  const inSlice = matching.filter((entry) => !tagged || tagsOf(entry).includes(tagged));
  const passing = (entries, name) => entries.filter(({ answers }) => FILTERS[name](answers));
  offer(show, Object.keys(FILTERS).map((name) => [name, passing(inSlice, name).length]), shown);

  const sliceable = passing(matching, shown);
  const slices = new Map([[tagged, 0], ["", sliceable.length]]);
  for (const name of sliceable.flatMap((entry) => [...new Set(tagsOf(entry))])) {
    slices.set(name, (slices.get(name) ?? 0) + 1);
  }
  offer(tag, [...slices].sort(([a], [b]) => a.localeCompare(b)), tagged);
  tag.disabled = tag.length === 1;

  found = passing(inSlice, shown);
  turnTo(0);
}

function turnTo(number) {
  page = number;
  const first = page * PAGE;
  const visible = found.slice(first, first + PAGE);
  cards.replaceChildren(...visible.map(({ item, answers }) => drawCard(item, answers)));
  key.hidden = !cards.querySelector("mark");
  const [from, to, all] = [first + 1, first + visible.length, found.length].map((n) => n.toLocaleString("en"));
  for (const count of document.querySelectorAll(".count")) {
    count.textContent = found.length ? `${from}–${to} of ${all}` : "No item matches";
  }
  for (const button of document.querySelectorAll("[data-step]")) {
    const next = page + Number(button.dataset.step);
    button.disabled = next < 0 || next * PAGE >= found.length;
  }
}

benchmark.addEventListener("change", () => update(show.value, ""));
search.addEventListener("input", () => update());
for (const control of [show, tag, ...runBoxes]) control.addEventListener("change", () => update());

for (const button of document.querySelectorAll("[data-step]")) {
  button.addEventListener("click", () => {
    turnTo(page + Number(button.dataset.step));
    if (button.disabled || button.closest(".bottom")) document.querySelector(".count").focus();
  });
}

for (const link of document.querySelectorAll("a[data-benchmark]")) {
  link.addEventListener("click", () => {
    benchmark.value = link.dataset.benchmark;
    search.value = "";
    for (const box of runBoxes) box.checked = !link.dataset.run || box === runBoxes[link.dataset.run];
    update("All", link.dataset.tag ?? "");
  });
}

update("All", "");
