// One tile for each participant: their camera, their faces' probabilities, and their voice's.

const template = document.querySelector("#tile").content.firstElementChild;
const container = document.querySelector("#participants");
const tiles = new Map();

export const cameraCanvas = (name) => tiles.get(name)?.element.querySelector("canvas");

export function updateTiles({ participants, focus, pinned }, { me, onPin }) {
  dropMissing(tiles, participants.map((state) => state.participant));
  for (const state of participants) {
    const name = state.participant;
    if (!tiles.has(name)) tiles.set(name, addTile(name));
    const { element, faces } = tiles.get(name);
    const part = (selector) => element.querySelector(selector);
    const onAir = Boolean(focus?.subjects.some((subject) => subject.participant === name));
    element.classList.toggle("speaking", state.since !== null);
    element.classList.toggle("on-air", onAir);
    element.classList.toggle("pinned", name === pinned);
    const notes = [name === me && "you", state.muted && "muted", state.enrolled && "voice enrolled"];
    setText(part(".note"), notes.filter(Boolean).join(" · "));
    part(".meter i").style.scale = `${state.p} 1`;
    setText(part(".pin"), name === pinned ? "Release" : "Pin");
    part(".pin").hidden = !onPin;
    part(".pin").onclick = () => onPin(name === pinned ? null : name);
    part(".picture").hidden = state.aspect === null;
    part(".picture").style.setProperty("--aspect", state.aspect ?? 1);
    updateFaces(part(".picture"), faces, state.faces);
  }
}

function addTile(name) {
  const element = container.appendChild(template.cloneNode(true));
  element.querySelector(".name").textContent = name;
  return { element, faces: new Map() };
}

function updateFaces(picture, boxes, faces) {
  dropMissing(boxes, faces.map(({ face }) => face));
  for (const { face, box, p, since } of faces) {
    if (!boxes.has(face)) {
      const element = picture.appendChild(document.createElement("div"));
      element.append(document.createElement("span"));
      boxes.set(face, { element });
    }
    const { element } = boxes.get(face);
    const [left, top, width, height] = box.map((fraction) => `${100 * fraction}%`);
    Object.assign(element.style, { left, top, width, height });
    element.className = since === null ? "face" : "face speaking";
    setText(element.firstChild, `face ${face} · ${p.toFixed(2)}`);
  }
}

function dropMissing(shown, keys) {
  for (const [key, { element }] of shown) {
    if (keys.includes(key)) continue;
    element.remove();
    shown.delete(key);
  }
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
