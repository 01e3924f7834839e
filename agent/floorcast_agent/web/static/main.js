// Connects to Floorcast and hands each message to the part of the page that shows it.

import { Camera } from "./camera.js";
import { logEvent } from "./log.js";
import { paint } from "./paint.js";
import { play } from "./sound.js";
import { describeFocus } from "./text.js";
import { cameraCanvas, updateTiles } from "./tiles.js";
import { drawTimeline, recordTick } from "./timeline.js";

const $ = (selector) => document.querySelector(selector);
let socket;
let onPin = null;
let undrawn = null;

const send = (message) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(message));
const camera = new Camera(send);

function connect() {
  socket = new WebSocket(new URL("feed", location.href).href.replace(/^http/, "ws"));
  socket.binaryType = "arraybuffer";
  socket.onmessage = ({ data }) =>
    typeof data === "string" ? onMessage(JSON.parse(data)) : onMedia(new Uint8Array(data));
  socket.onclose = () => {
    setConnected(false);
    setTimeout(connect, 1000);
  };
}

function setConnected(connected) {
  $("#status").textContent = connected ? "Live" : "Floorcast is not answering";
  $("#status").classList.toggle("live", connected);
  camera.setConnected(connected);
}

function onMessage(message) {
  if (message.kind === "tick") onTick(message);
  else if (message.kind === "hello") onHello(message);
  else camera.receive(message);
}

function onHello({ sample, may_pin }) {
  setConnected(true);
  $("#sound").hidden = !sample;
  $("#about").textContent = sample
    ? "A sample call: synthetic voices, drawn faces, the real models."
    : "Who is speaking, from voices and lips.";
  onPin = may_pin ? (participant) => send({ kind: "pin", participant }) : null;
}

function onTick(tick) {
  tick.events.forEach(logEvent);
  recordTick(tick);
  // A slow machine skips frames rather than fall behind the call.
  if (!undrawn) requestAnimationFrame(draw);
  undrawn = tick;
}

function draw() {
  const tick = undrawn;
  const { participants, focus } = tick;
  undrawn = null;
  $("#empty").hidden = participants.length > 0;
  $("#shot").hidden = !focus?.subjects.length;
  if (focus) $("#shot span").textContent = describeFocus(focus);
  updateTiles(tick, { me: camera.name, onPin });
  drawTimeline();
  camera.update(participants.find(({ participant }) => participant === camera.name));
}

const askForMore = () => requestAnimationFrame(() => send({ kind: "shown" }));

function onMedia(bytes) {
  const headerEnd = bytes.indexOf(10);
  const { kind, name } = JSON.parse(new TextDecoder().decode(bytes.subarray(0, headerEnd)));
  const payload = bytes.subarray(headerEnd + 1);
  if (kind === "sound") play(payload);
  else if (kind === "camera") paint(cameraCanvas(name), payload);
  else paint($("#programme canvas"), payload).finally(askForMore);
}

// The token is in a cookie by now; keep it out of the address bar and of screenshots.
history.replaceState(null, "", location.pathname);
connect();
