// Shows a room as Floorcast directs it: index.html?url=wss://...&token=...[&agent=IDENTITY]
// LiveKit Egress passes the same parameters and watches the console, so this is a template too.

import { Room, RoomEvent, Track } from "livekit-client";
import { Floor } from "./floor.js";

/** @import { Subject } from "./events" */

const query = new URLSearchParams(location.search);
const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector("canvas"));
const caption = /** @type {HTMLElement} */ (document.querySelector("p"));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

const room = new Room();
const showSpeakers = () => (caption.textContent = [...floor.speaking].join(", "));
export const floor = new Floor(room, showSpeakers, query.get("agent") ?? undefined);

// Every camera plays off screen, so that a cut shows no black frame.
room.on(RoomEvent.TrackSubscribed, (track) => track.attach());
room.on(RoomEvent.TrackUnsubscribed, (track) => track.detach());
room.on(RoomEvent.Disconnected, () => console.log("END_RECORDING"));
document.onclick = () => room.startAudio();

/** Without an agent, everybody is shown. @returns {Subject[]} */
function subjects() {
  if (floor.focus) return floor.focus.subjects;
  const people = [...room.remoteParticipants.values()].filter((person) => !person.isAgent);
  return people.map(({ identity }) => ({ participant: identity, face: null, crop: [0, 0, 1, 1] }));
}

/**
 * Fits a subject's crop into a tile, or their name if their camera is off.
 * @param {Subject} subject
 * @param {DOMRect} tile
 */
function drawSubject({ participant, crop }, tile) {
  const camera = room.remoteParticipants.get(participant)?.getTrackPublication(Track.Source.Camera);
  const video = camera?.isMuted ? null : camera?.track?.attachedElements[0];
  const [middleX, middleY] = [tile.x + tile.width / 2, tile.y + tile.height / 2];
  if (!(video instanceof HTMLVideoElement) || !video.videoWidth) {
    pen.fillText(participant, middleX, middleY, tile.width);
    return;
  }
  const [x, y, width, height] = crop.map((v, i) => v * (i % 2 ? video.videoHeight : video.videoWidth));
  const scale = Math.min(tile.width / width, tile.height / height);
  const [wide, tall] = [scale * width, scale * height];
  pen.drawImage(video, x, y, width, height, middleX - wide / 2, middleY - tall / 2, wide, tall);
}

function draw() {
  const shown = subjects();
  const columns = Math.ceil(Math.sqrt(shown.length));
  const [wide, tall] = [canvas.width / columns, canvas.height / Math.ceil(shown.length / columns)];
  pen.clearRect(0, 0, canvas.width, canvas.height);
  Object.assign(pen, { fillStyle: "#fff", font: "48px system-ui", textAlign: "center" });
  shown.forEach((subject, index) => {
    const [row, column] = [Math.floor(index / columns), index % columns];
    drawSubject(subject, new DOMRect(column * wide, row * tall, wide, tall));
  });
}

try {
  await room.connect(query.get("url") ?? "", query.get("token") ?? "");
  setInterval(draw, 1000 / 30);
  console.log("START_RECORDING");
} catch (error) {
  caption.textContent = `Could not join the room: ${error}`;
}
