// Plays the sample call. Browsers allow sound only after a click.

const RATE = 16000;
const CUSHION = 0.1;
const button = document.querySelector("#sound");
let context = null;
let next = 0;

button.onclick = () => {
  context?.close();
  context = context ? null : new AudioContext({ sampleRate: RATE });
  next = 0;
  button.textContent = context ? "Turn sound off" : "Turn sound on";
};

export function play(bytes) {
  if (!context || next > context.currentTime + 4 * CUSHION) return;
  const samples = new Float32Array(bytes.slice().buffer);
  const buffer = new AudioBuffer({ length: samples.length, sampleRate: RATE });
  buffer.copyToChannel(samples, 0);
  const source = new AudioBufferSourceNode(context, { buffer });
  source.connect(context.destination);
  if (next < context.currentTime) next = context.currentTime + CUSHION;
  source.start(next);
  next += buffer.duration;
}
