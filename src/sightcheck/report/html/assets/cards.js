"use strict";
// Draws one item. Data enters the page only as text nodes and attribute values, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const runBoxes = [...document.querySelectorAll("#runs input")];

function element(name, className, ...children) {
  const made = document.createElement(name);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function runLabel(run, part) {
  return runBoxes.length > 1 && runBoxes[run].parentElement.querySelector(part).cloneNode(true);
}

function definitions(className, pairs) {
  const entries = pairs.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]);
  return pairs.length > 0 && element("dl", className, ...entries);
}

function drawCard(item, answers) {
  const medium = data.media[item.medium];
  const picture = medium?.source !== undefined && drawPicture(medium);
  const clip = medium?.duration !== undefined;
  const lanes = drawLanes(item, answers, medium?.duration);
  const heading = element(
    "p",
    "facts",
    element("code", "id", item.id),
    ...(item.tags ?? []).map((tag) => element("span", "", tag)),
    medium?.absent && element("span", "absent", `${medium.name}: ${medium.absent}`),
  );
  const body = element(
    "div",
    "",
    heading,
    item.question && element("p", "question", item.question),
    definitions("choices", item.legend ?? []),
    !picture && lanes,
    definitions("truth", item.truth ? [["truth", item.truth]] : []),
    element("div", "answers", ...answers.map(drawAnswer)),
  );
  const figure = picture && element("figure", "", picture, lanes);
  return element("article", clip ? "clip" : picture ? "image" : "", figure, body);
}

function drawPicture(medium) {
  const image = element("img");
  image.src = `data:image/jpeg;base64,${data.sources[medium.source]}`;
  image.alt = image.title = medium.name;
  return image;
}

// One line of change points for each person in the truth and in each answer.
function drawLanes(item, answers, duration) {
  const lanes = [
    ...Object.entries(item.true_times ?? {}).map(([person, times]) => ({ person, times })),
    ...answers.flatMap(({ run, times: given = {} }) =>
      Object.entries(given).map(([person, times]) => ({ person, times, run })),
    ),
  ].sort((a, b) => a.person.localeCompare(b.person));
  const ends = duration && ["0 s", "the whole clip", `${duration.toFixed(1)} s`];
  const axis = ends && element("p", "ends", ...ends.map((end) => element("span", "", end)));
  const label = `the model saw nothing from ${item.until} s on`;
  const cut = item.until !== undefined && drawTrack("cut", element("p", "", label), [item.until], duration);
  if (!axis && !cut && lanes.length === 0) return null;
  return element("div", "lanes", axis, cut, ...lanes.map((lane) => drawLane(lane, duration)));
}

function drawLane({ person, times, run }, duration) {
  const kind = run === undefined ? "true" : "predicted";
  const late = (time) => (time > duration ? " (after the end)" : "");
  const listed = times.map((time) => `${time} s${late(time)}`).join(", ") || "no time";
  const badge = kind === "predicted" && runLabel(run, ".badge");
  const label = element("p", "", badge, `${person}, ${kind}: ${listed}`);
  return drawTrack(kind, label, times, duration);
}

function drawTrack(kind, label, times, duration) {
  if (!duration || times.length === 0) return label;
  const points = times.map((time) => {
    const point = element("i");
    point.style.left = `${100 * Math.max(0, Math.min(time / duration, 1))}%`;
    return point;
  });
  return element("div", `lane ${kind}`, label, element("div", "track", ...points));
}

function drawAnswer(answer) {
  const finish = answer.finish?.replace("_", " ");
  const status = element(
    "p",
    "status",
    runLabel(answer.run, ".named"),
    answer.verdict !== "read" && element("span", `pill ${answer.verdict}`, answer.verdict),
    finish && element("span", "pill", finish),
  );
  return element(
    "div",
    "answer",
    status,
    answer.text && element("p", "response", ...answer.text.map(drawPiece)),
    definitions("", answer.facts ?? []),
    ...(answer.judged ?? []).map(drawVerdict),
  );
}

function drawPiece(piece) {
  if (typeof piece === "string") return piece;
  const [words, name, isTrue] = piece;
  const mark = element("mark", String(isTrue), words);
  mark.title = `${name}: ${isTrue ? "in the image" : "not in the image"}`;
  return mark;
}

function drawVerdict({ who, scores, reason, error, replies = [] }) {
  const title = element("b", "", `Judge${who ? ` (${who})` : ""}${error ? " failed" : ""} `);
  return element(
    "blockquote",
    "",
    element("p", "note", title, error ?? scores),
    ...[reason, ...replies].map((said) => said && element("p", "response", said)),
  );
}
