// Sends this browser's camera and microphone to Floorcast, and enrols its voice.

import { notify } from "./notice.js";

const VIDEO = { width: { ideal: 960 }, height: { ideal: 540 }, frameRate: { ideal: 25 } };
const PROMPT =
  "Read aloud: “This is how I sound when I speak. A few ordinary sentences are enough " +
  "for Floorcast to tell my voice from the others in the room.”";
const REFUSALS = {
  NotAllowedError:
    "The camera and microphone permission was refused. Allow both from the icon beside the " +
    "address bar, and in your system's privacy settings, then try again.",
  NotFoundError: "No microphone was found. Connect one, then try again.",
  NotReadableError: "The microphone could not be opened. Close other programs that use it.",
};
const INSECURE =
  "Browsers share a camera only with localhost or over HTTPS. Open this page through an SSH " +
  "tunnel or an HTTPS proxy.";

const cameraButton = document.querySelector("#camera");
const enrolButton = document.querySelector("#enrol");

export class Camera {
  /** Our participant's name, while we are sending. */
  name = null;
  #send;
  #stream = null;
  #peer = null;
  #recording = false;

  constructor(send) {
    this.#send = send;
    cameraButton.onclick = () => (this.#stream ? this.stop() : this.#start());
  }

  /** Takes the server's replies. */
  async receive({ kind, sdp, participant, message, seconds }) {
    this.#recording = kind === "recording";
    if (kind === "answer" && this.#peer) {
      this.name = participant;
      await this.#peer.setRemoteDescription({ type: "answer", sdp });
    } else if (kind === "left") {
      this.stop();
      notify(`Your camera is off: ${message}.`, { problem: true });
    } else if (kind === "recording") {
      notify(`Listening for ${seconds} seconds. ${PROMPT}`);
    } else if (kind === "enrolled") {
      notify("Enrolled. Other voices on your microphone no longer count as you.", { seconds: 6 });
    } else if (kind === "error") {
      notify(`That did not work: ${message}.`, { problem: true, seconds: 12 });
    }
  }

  /** Takes our own participant's state, or nothing while we are not in the call. */
  update(state) {
    enrolButton.disabled = !state || this.#recording;
    enrolButton.title = state ? "" : "Turn on your microphone first";
    const label = state?.enrolled ? "Forget my voice" : "Enrol my voice";
    if (enrolButton.textContent !== label) enrolButton.textContent = label;
    enrolButton.onclick = () => this.#send({ kind: state.enrolled ? "forget" : "enrol" });
  }

  setConnected(connected) {
    cameraButton.disabled = !connected;
    if (!connected) this.stop();
  }

  stop() {
    if (!this.#stream) return;
    this.#send({ kind: "leave" });
    this.#stream.getTracks().forEach((track) => track.stop());
    this.#peer.close();
    this.#stream = this.#peer = this.name = null;
    this.#recording = false;
    cameraButton.textContent = "Use my camera and microphone";
    cameraButton.classList.add("primary");
    this.update();
    notify();
  }

  async #start() {
    if (!navigator.mediaDevices) return notify(INSECURE, { problem: true });
    notify();
    cameraButton.disabled = true;
    try {
      this.#stream = await openDevices();
    } catch (error) {
      return notify(REFUSALS[error.name] ?? `No camera: ${error.message}`, { problem: true });
    } finally {
      cameraButton.disabled = false;
    }
    cameraButton.textContent = "Turn my camera off";
    cameraButton.classList.remove("primary");
    // No STUN server, and no wait for candidates: Floorcast answers whichever address calls it.
    const peer = (this.#peer = new RTCPeerConnection({ bundlePolicy: "max-bundle" }));
    for (const track of this.#stream.getTracks()) {
      peer.addTransceiver(track, { direction: "sendonly", streams: [this.#stream] });
    }
    await peer.setLocalDescription();
    this.#send({ kind: "offer", sdp: peer.localDescription.sdp });
  }
}

async function openDevices() {
  try {
    return await navigator.mediaDevices.getUserMedia({ audio: true, video: VIDEO });
  } catch (error) {
    if (error.name === "NotAllowedError") throw error;
    const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
    notify("No camera could be opened, so only your voice is used.", { seconds: 8 });
    return stream;
  }
}
