"use strict";
const byId = (id) => document.getElementById(id);
const { attributes, classes, speakers, recordings } = JSON.parse(byId("data").textContent);

// Okabe and Ito's colours, then some of Paul Tol's. Both sets stay apart for the colour-blind.
const USUAL = new Map([
  ["neutral", "#c4c8cc"], ["anger", "#d55e00"], ["happiness", "#f0d030"], ["sadness", "#0072b2"],
  ["fear", "#cc79a7"], ["disgust", "#009e73"], ["surprise", "#56b4e9"],
]);
const SPARE = ["#0072b2", "#d55e00", "#56b4e9", "#f0d030", "#009e73", "#cc79a7", "#332288", "#882255", "#999933", "#000000"]
  .filter((colour) => !classes.some((name) => USUAL.get(name) === colour));
const DARK = ["#0072b2", "#332288", "#882255", "#000000"];
const unusual = classes.filter((name) => !USUAL.has(name));
const colours = classes.map((name) => USUAL.get(name) ?? SPARE[unusual.indexOf(name) % SPARE.length]);
// Colour is not the only sign: a block has as much of its class's name as fits and tells it from the others.
const labels = classes.map((name) => [name, ...[name.slice(0, 3), name[0]].filter((start) => classes.filter((other) => other.startsWith(start)).length === 1)]);
const INK = "#1c2126", SOFT = "#56606a", RULE = "#d9dee3", WASH = "#f4f6f8";
const CLASS_HEIGHT = classes.length ? 52 : 14, ATTRIBUTE_HEIGHT = 44, LABEL_HEIGHT = 16, BIN_WIDTH = 7, NARROWEST_SECONDS = 5;
const LANE_HEIGHT = CLASS_HEIGHT + attributes.length * ATTRIBUTE_HEIGHT;

for (const recording of recordings) {
  recording.turns = recording.turns.map(([id, start, end, speaker, ...thousandths]) => {
    const scores = thousandths.map((value) => value / 1000), chances = scores.slice(attributes.length);
    return { id, start, end, speaker, scores, chances, likeliest: chances.indexOf(Math.max(...chances)), recording };
  });
}

let shown, lanes, chosen, only = -1, from = 0, span = 1;

// Text only ever enters the page as text nodes.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function coloured(at, properties) {
  const made = element("i", properties);
  made.style.background = colours[at];
  return made;
}

function clock(seconds) {
  const whole = Math.floor(seconds), two = (value) => String(value % 60).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  return `${minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes)}`}:${two(whole)}`;
}

const swatch = (at) => coloured(at, { className: "swatch" });
const percent = (share) => `${Math.round(100 * share)}%`;
const nameOf = (speaker) => speakers[speaker] ?? "Anyone (speakers not told apart)";
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function grouped(items, key) {
  const groups = new Map();
  for (const item of items) (groups.get(key(item)) ?? groups.set(key(item), []).get(key(item))).push(item);
  return [...groups].sort(([a], [b]) => a - b);
}

// Summaries

function summary(turns) {
  const shares = classes.map(() => 0), means = attributes.map(() => 0);
  let seconds = 0, scored = 0;
  for (const turn of turns) {
    const length = turn.end - turn.start;
    seconds += length;
    if (!turn.scores.length) continue;
    scored += length;
    if (classes.length) shares[turn.likeliest] += length;
    means.forEach((_, at) => (means[at] += length * turn.scores[at]));
  }
  return { seconds, shares: shares.map((sum) => sum / scored), means: means.map((sum) => sum / scored) };
}

// Each of `groups` is a heading and its turns. A click on a column's heading sorts by it.
function summaryTable(holder, what, groups) {
  const rows = groups.map(([heading, turns], place) => {
    const { seconds, shares, means } = summary(turns);
    const bar = element("div", { className: "shares" });
    shares.forEach((share, at) => share && (bar.appendChild(coloured(at)).style.flex = `${1000 * share} 0 0`));
    const figures = (values, format) => values.map((value) => (isNaN(value) ? "–" : format(value)));
    const texts = [turns.length.toLocaleString("en"), clock(seconds), ...figures(shares, percent), ...figures(means, (mean) => mean.toFixed(2))];
    const row = element("tr", {}, element("th", { scope: "row" }, heading), element("td", { hidden: !classes.length }, bar),
      ...texts.map((text) => element("td", {}, text)));
    return { row, values: [-place, turns.length, seconds, ...shares, ...means] };
  });
  const body = element("tbody", {});
  const fill = () => rows.forEach(({ row }) => body.append(row));
  const headings = [[what], ["Turns"], ["Speech"], ...classes.map((name, at) => [swatch(at), name]), ...attributes.map((name) => [name])]
    .map((content, column) => element("th", { scope: "col" }, element("button", {
      title: "Sort",
      onclick() {
        rows.sort((a, b) => (b.values[column] || 0) - (a.values[column] || 0));
        headings.forEach((heading, at) => (heading.ariaSort = column && at === column ? "descending" : null));
        fill();
      },
    }, ...content)));
  const head = element("tr", {}, headings[0], element("th", { hidden: !classes.length }), ...headings.slice(1));
  fill();
  holder.replaceChildren(element("table", {}, element("thead", {}, head), body));
}

// The chart

function pen(canvas, width, height) {
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  canvas.style.height = `${height}px`;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(context, {
    font: "11px system-ui, sans-serif",
    box(colour, ...place) {
      this.fillStyle = colour;
      this.fillRect(...place);
    },
    write(colour, ...text) {
      this.fillStyle = colour;
      this.fillText(...text);
    },
  });
}

function draw() {
  const width = byId("chart").clientWidth, x = (time) => ((time - from) / span) * width;
  const step = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400].find((each) => (each / span) * width > 64) ?? span / 4;
  const axis = pen(byId("axis"), width, 18);
  for (let time = Math.ceil(from / step) * step; time < from + span; time += step) {
    axis.box(SOFT, x(time), 4, 1, 14);
    if (x(time) + 4 + axis.measureText(clock(time)).width < width) axis.write(SOFT, clock(time), x(time) + 4, 14);
  }
  for (const { canvas, turns } of lanes) {
    const lane = pen(canvas, width, LANE_HEIGHT), visible = turns.filter((turn) => turn.end > from && turn.start < from + span);
    lane.box(WASH, 0, 0, width, LANE_HEIGHT);
    attributes.forEach((name, at) => {
      const top = CLASS_HEIGHT + at * ATTRIBUTE_HEIGHT;
      lane.box("#fff", 0, top, width, LABEL_HEIGHT);
      lane.write(SOFT, name, 0, top + LABEL_HEIGHT - 4);
      lane.box(RULE, 0, level(at, 0.5), width, 1);
    });
    (isCrowded() ? drawBins : drawTurns)(lane, visible, x);
    lane.globalAlpha = 1;
    if (visible.includes(chosen)) {
      Object.assign(lane, { strokeStyle: INK, lineWidth: 2 });
      lane.strokeRect(x(chosen.start), 1, x(chosen.end) - x(chosen.start) - 1, CLASS_HEIGHT - 2);
    }
  }
  byId("key").textContent = isCrowded()
    ? "Each column sums up the turns that start in it. A click zooms in."
    : classes.length ? "A block is a turn in its likeliest class, as high as that is likely." : "A block is a turn.";
}

const level = (attribute, value) => CLASS_HEIGHT + (attribute + 1) * ATTRIBUTE_HEIGHT - value * (ATTRIBUTE_HEIGHT - LABEL_HEIGHT);
// Turns that share a pixel would hide one another, and the rare classes first.
const isCrowded = () => (shown.meanTurn / span) * byId("chart").clientWidth < 2.5;

function drawAttributes(lane, values, left, width) {
  attributes.forEach((_, at) => {
    lane.box("#56606a38", left, level(at, 0.5), width, level(at, values[at]) - level(at, 0.5));
    lane.box(INK, left, level(at, values[at]) - 1, width, 2);
  });
}

function drawTurns(lane, turns, x) {
  for (const turn of turns) {
    const left = x(turn.start), width = Math.max(x(turn.end) - left - 1, 1), at = turn.likeliest;
    lane.globalAlpha = only < 0 || only === at ? 1 : 0.15;
    if (turn.scores.length) drawAttributes(lane, turn.scores, left, width);
    if (at < 0) {
      lane.box(SOFT, left, CLASS_HEIGHT - 6, width, 4);
      continue;
    }
    const height = Math.max(turn.chances[at] * CLASS_HEIGHT, 13), start = Math.max(left, 0);
    lane.box(colours[at], left, CLASS_HEIGHT - height, width, height);
    const label = labels[at].find((text) => lane.measureText(text).width + 2 < left + width - start);
    if (label) lane.write(DARK.includes(colours[at]) ? "#fff" : "#000", label, start + 1, CLASS_HEIGHT - 3);
  }
}

function drawBins(lane, turns, x) {
  const seconds = BIN_WIDTH / (x(1) - x(0));
  for (const [bin, own] of grouped(turns.filter((turn) => turn.scores.length), (turn) => Math.floor(turn.start / seconds))) {
    const { shares, means } = summary(own), left = x(bin * seconds);
    let top = CLASS_HEIGHT;
    for (const at of stacking) {
      const height = shares[at] * CLASS_HEIGHT;
      if (only < 0 || only === at) lane.box(colours[at], left, (top -= height), BIN_WIDTH - 1, height);
    }
    drawAttributes(lane, means, left, BIN_WIDTH - 1);
  }
}

// Moving about

function view(start, seconds) {
  span = clamp(seconds, Math.min(NARROWEST_SECONDS, shown.seconds), shown.seconds);
  from = clamp(start, 0, shown.seconds - span);
  Object.assign(byId("pan"), { max: shown.seconds - span, value: from, disabled: span === shown.seconds, ariaValueText: clock(from) });
  draw();
}

function zoom(factor, around) {
  const chosenIsInView = chosen && chosen.start >= from && chosen.start < from + span;
  around ??= chosenIsInView ? chosen.start : from + span / 2;
  const seconds = Math.max(span * factor, NARROWEST_SECONDS);
  view(around - ((around - from) * seconds) / span, seconds);
}

function show(recording) {
  stop();
  [shown, chosen] = [recording, undefined];
  shown.meanTurn = summary(shown.turns).seconds / shown.turns.length;
  byId("name").textContent = shown.name;
  for (const each of recordings) each.link?.closest("tr").setAttribute("aria-current", each === shown);
  const bySpeaker = grouped(shown.turns, (turn) => turn.speaker)
    .map(([speaker, turns]) => [nameOf(speaker), turns])
    .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  lanes = bySpeaker.map(([name, turns]) => ({ name, turns, canvas: element("canvas", {}) }));
  byId("lanes").replaceChildren(...lanes.flatMap(({ name, canvas }) => [element("h3", {}, name), canvas]));
  summaryTable(byId("speakers"), "Speaker", bySpeaker);
  byId("detail").replaceChildren(byId("play").hidden ? "Click a turn for its scores." : "Click a turn to hear it.");
  view(0, shown.seconds);
}

function choose(turn) {
  stop();
  chosen = turn;
  const chances = turn.chances.map((chance, at) => [chance, at]).sort(([a], [b]) => b - a).slice(0, 3);
  byId("detail").replaceChildren(
    element("strong", {}, `${nameOf(turn.speaker)} at ${clock(turn.start)}, for ${(turn.end - turn.start).toFixed(1)} s `),
    ...chances.map(([chance, at]) => element("span", {}, swatch(at), `${classes[at]} ${percent(chance)} `)),
    ...turn.scores.slice(0, attributes.length).map((value, at) => element("span", {}, `${attributes[at]} ${value.toFixed(2)} `)),
    turn.scores.length ? "" : "No speech, and so no scores.",
  );
  const seconds = isCrowded() ? (shown.meanTurn * byId("chart").clientWidth) / 30 : span;
  const stays = seconds === span && turn.end > from && turn.start < from + span;
  view(stays ? from : (turn.start + turn.end - seconds) / 2, seconds);
}

const wanted = (turn) => only < 0 || turn.likeliest === only;

function step(direction) {
  const turns = direction > 0 ? shown.turns : [...shown.turns].reverse();
  const ahead = chosen ? turns.slice(turns.indexOf(chosen) + 1) : turns.filter((turn) => direction < 0 || turn.end > from);
  const turn = ahead.find(wanted);
  if (turn) choose(turn);
  return turn;
}

// Playing

const player = byId("player");
player.onplay = player.onpause = player.onemptied = () => (byId("play").textContent = player.paused ? "Play" : "Stop");
player.onerror = () => byId("detail").append("This browser can't play Ogg Opus audio.");

function stop() {
  player.pause();
}

function play() {
  if (!chosen && !step(1)) return;
  const sound = byId(`sound-${chosen.id}`);
  if (document.readyState === "loading" && !sound?.nextSibling) return document.addEventListener("DOMContentLoaded", play);
  if (!sound) return;
  player.src = `data:audio/ogg;base64,${sound.textContent}`;
  player.play().catch(() => {}); // another turn cut in, or `onerror` tells
}

const toggle = () => (player.paused ? play() : stop());

// Input

const timeAt = (event) => from + ((event.clientX - byId("chart").getBoundingClientRect().left) / byId("chart").clientWidth) * span;
let press;

byId("chart").onpointerdown = (event) => (press = { x: event.clientX, from, dragged: false });
byId("chart").onpointermove = (event) => {
  if (!press || !event.buttons) return;
  press.dragged ||= Math.abs(event.clientX - press.x) > 5;
  if (press.dragged) view(press.from + ((press.x - event.clientX) / byId("chart").clientWidth) * span, span);
};
byId("lanes").onclick = (event) => {
  const lane = lanes.find(({ canvas }) => canvas === event.target), time = timeAt(event);
  if (!lane || press?.dragged) return;
  const distance = (turn) => Math.max(turn.start - time, time - turn.end, 0);
  const turns = isCrowded() ? lane.turns.filter(wanted) : lane.turns;
  const nearest = turns.reduce((best, turn) => (distance(turn) <= distance(best) ? turn : best), turns[0]);
  if (!nearest || (distance(nearest) / span) * byId("chart").clientWidth > 12) return;
  choose(nearest);
  play();
};
byId("chart").addEventListener("wheel", (event) => {
  if (event.ctrlKey) zoom(Math.exp(clamp(event.deltaY, -50, 50) / 100), timeAt(event));
  else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) view(from + (event.deltaX / byId("chart").clientWidth) * span, span);
  else return;
  event.preventDefault();
}, { passive: false });
byId("chart").onkeydown = (event) => {
  const action = {
    ArrowLeft: () => step(-1), ArrowRight: () => step(1), Enter: toggle, " ": toggle, Escape: stop,
    "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
};
byId("pan").oninput = (event) => view(event.target.valueAsNumber, span);
byId("in").onclick = () => zoom(0.5);
byId("out").onclick = () => zoom(2);
byId("all").onclick = () => view(0, shown.seconds);
byId("previous").onclick = () => step(-1) && play();
byId("next").onclick = () => step(1) && play();
byId("play").onclick = toggle;

const filters = classes.map((name, at) => element("button", {
  ariaPressed: "false",
  title: "Show and step through this class alone",
  onclick() {
    only = only === at ? -1 : at;
    filters.forEach((filter, other) => (filter.ariaPressed = String(other === only)));
    draw();
  },
}, swatch(at), name));
byId("legend").append(...filters);

const everyTurn = recordings.flatMap((recording) => recording.turns), overall = summary(everyTurn).shares;
const stacking = [...classes.keys()].sort((a, b) => overall[a] - overall[b]); // the rare classes on the baseline

if (recordings.length > 1) {
  for (const recording of recordings) recording.link = element("button", { onclick: () => show(recording) }, recording.name);
  summaryTable(byId("recordings"), "Recording", recordings.map(({ link, turns }) => [link, turns]));
  byId("recordings").hidden = false;
  const regulars = grouped(everyTurn, (turn) => turn.speaker)
    .filter(([speaker, turns]) => speakers[speaker] !== null && turns.some((turn) => turn.recording !== turns[0].recording));
  summaryTable(byId("regulars"), "Speaker", regulars.map(([speaker, turns]) => [nameOf(speaker), turns]));
  byId("across").hidden = !regulars.length;
}
show(recordings[0]);
new ResizeObserver(draw).observe(byId("pan"));
