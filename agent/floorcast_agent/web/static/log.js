// The event log, newest first. Hovering over a line shows the event as an app receives it.

import { describeEvent } from "./text.js";

const KEPT = 200;
const list = document.querySelector("#events ol");
const models = document.querySelector("#models");

export function logEvent(event) {
  if (event.type === "state") {
    const names = Object.entries(event.models).map(([role, name]) => `${role}: ${name}`);
    models.textContent = models.title = names.join(" · ");
    return;
  }
  const line = document.createElement("li");
  const add = (tag, text) => (line.appendChild(document.createElement(tag)).textContent = text);
  add("time", new Date(event.time * 1000).toLocaleTimeString("en-GB"));
  add("b", event.type);
  add("bdi", describeEvent(event));
  line.dataset.type = event.type;
  line.title = JSON.stringify(event);
  list.prepend(line);
  if (list.children.length > KEPT) list.lastChild.remove();
}
