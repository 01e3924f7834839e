// The last half minute: the shots, then a lane for each voice and for each face of a shared camera.

import { describeFocus, describeSubject } from "./text.js";

const SPAN = 30;
const TICK = 0.04;
const LABELS = 118;
const AXIS = 16;
const canvas = document.querySelector("#timeline canvas");
const pen = canvas.getContext("2d");
const style = getComputedStyle(canvas);
const [DIM, INK, SPEECH, WARN] = ["--dim", "--ink", "--speech", "--warn"].map((name) =>
  style.getPropertyValue(name),
);

let lanes = new Map();
let shots = [];
let now = 0;

export function recordTick({ time, participants, heard, focus }) {
  now = time;
  const present = new Map();
  const record = (key, label, indent, p, since, speech = 0) => {
    const lane = lanes.get(key) ?? { label, indent, points: [], spans: [] };
    // Speech that the engine heard but did not credit: a bystander, or another's microphone.
    const ignored = since === null && speech > 0.5 && p < 0.35 ? speech : 0;
    lane.points.push({ time, p, ignored });
    if (since !== null && lane.spans.at(-1)?.start !== since) lane.spans.push({ start: since });
    if (since !== null && (p >= 0.35 || !lane.spans.at(-1).end)) lane.spans.at(-1).end = time;
    while (lane.points[0].time < now - SPAN) lane.points.shift();
    while (lane.spans[0]?.end < now - SPAN) lane.spans.shift();
    present.set(key, lane);
  };
  for (const { participant, p, since, faces, muted } of participants) {
    const speech = !muted && Object.hasOwn(heard, participant) ? heard[participant] : 0;
    record(`:${participant}`, participant, 0, p, since, speech);
    for (const face of faces.length > 1 ? faces : []) {
      record(`${face.face}:${participant}`, `face ${face.face}`, 14, face.p, face.since);
    }
  }
  lanes = present;
  if (focus?.subjects.length) {
    const label = describeFocus(focus);
    const [{ participant, face }] = focus.subjects;
    const names = [describeSubject(focus.subjects[0]), face === null ? participant : `face ${face}`];
    const shorter = focus.shot === "close" ? names : [focus.shot];
    if (shots.at(-1)?.label !== label) shots.push({ label, shorter, start: time });
    shots.at(-1).end = time;
  }
  shots = shots.filter(({ end }) => end > now - SPAN);
}

export function drawTimeline() {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: `12px ${style.fontFamily}`, textBaseline: "middle" });
  const x = (time) => LABELS + Math.max(0, 1 - (now - time) / SPAN) * (width - LABELS);
  const pitch = Math.min(36, (height - AXIS) / (lanes.size + 1));
  const tall = pitch * 0.84;
  const bar = (colour, start, end, top, gap = 0) => {
    pen.fillStyle = colour;
    pen.beginPath();
    pen.roundRect(x(start), top, Math.max(0, x(end) - x(start) - gap), tall, 4);
    pen.fill();
  };
  const text = (colour, words, left, top, room) => {
    pen.save();
    pen.beginPath();
    pen.rect(left, top, Math.max(0, room), tall);
    pen.clip();
    pen.fillStyle = colour;
    pen.fillText(words, left, top + tall / 2);
    pen.restore();
  };
  const area = (colour, points, field, top) => {
    pen.fillStyle = colour;
    pen.beginPath();
    pen.moveTo(x(points[0].time - TICK), top + tall);
    for (const point of points) pen.lineTo(x(point.time), top + tall * (1 - 0.7 * point[field]));
    pen.lineTo(x(now), top + tall);
    pen.fill();
  };

  text(INK, "on air", 0, 0, LABELS);
  bar("#ffffff08", now - SPAN, now, 0);
  for (const { label, shorter, start, end } of shots) {
    bar("#f0474f38", start, end, 0, 1);
    const room = x(end) - x(start) - 10;
    const fitting = [label, ...shorter];
    const words = fitting.find((option) => pen.measureText(option).width <= room);
    text("#ffc4c7", words ?? "", x(start) + 6, 0, room);
  }
  [...lanes.values()].forEach(({ label, indent, points, spans }, index) => {
    const top = (index + 1) * pitch;
    text(indent ? DIM : INK, label, indent, top, LABELS - indent - 8);
    bar("#ffffff08", now - SPAN, now, top);
    for (const { start, end } of spans) bar("#4ade9e47", start, end, top);
    area(WARN, points, "ignored", top);
    area(SPEECH, points, "p", top);
  });
  pen.fillStyle = DIM;
  pen.font = `11px ${style.fontFamily}`;
  for (let ago = 0; ago <= SPAN; ago += width < 600 ? 10 : 5) {
    pen.textAlign = ago === 0 ? "right" : ago === SPAN ? "left" : "center";
    pen.fillText(ago ? `−${ago} s` : "now", x(now - ago), height - AXIS / 2 + 2);
  }
}
