// Follows Floorcast's events in a LiveKit room. Copy this file and events.d.ts into your app.

import { ParticipantKind, RoomEvent } from "livekit-client";

/** @import { Participant, Room } from "livekit-client" */
/** @import { FloorcastEvent, Focus, ParticipantState, State } from "./events" */

export class Floor {
  /** The identities of those who are speaking. @type {Set<string>} */
  speaking = new Set();
  /** The shot to show. @type {Focus | null} */
  focus = null;
  /** False before the first `state`, and from a lost event until the next one. */
  current = false;
  #seq = 0;
  /** @type {ParticipantState[]} */
  #gathered = [];
  #nextPart = 1;

  /**
   * @param {Room} room
   * @param {(event: FloorcastEvent | null) => void} onChange Gets null when the agent leaves.
   * @param {string} agent The agent's identity.
   */
  constructor(room, onChange, agent = "floorcast") {
    // Anybody may publish on the topic. Only your token server can grant this identity and kind.
    const isAgent = (/** @type {Participant | undefined} */ sender) =>
      sender?.identity === agent && sender.kind === ParticipantKind.AGENT;

    room.on(RoomEvent.DataReceived, (payload, sender, _kind, topic) => {
      if (topic !== "floorcast" || !isAgent(sender)) return;
      /** @type {FloorcastEvent} */
      const event = JSON.parse(new TextDecoder().decode(payload));
      if (event.v !== 1) return;
      this.#apply(event);
      onChange(event);
    });
    room.on(RoomEvent.ParticipantDisconnected, (participant) => {
      if (!isAgent(participant)) return;
      this.speaking.clear();
      this.focus = null;
      this.current = false;
      onChange(null);
    });
  }

  /** @param {FloorcastEvent} event */
  #apply(event) {
    const follows = event.seq === this.#seq + 1;
    const continues = event.seq === this.#seq;
    this.#seq = event.seq;
    if (!follows && !continues) this.current = false;
    if (event.type === "speech_started") this.speaking.add(event.participant);
    else if (event.type === "speech_ended") this.speaking.delete(event.participant);
    else if (event.type === "focus_changed") this.focus = event;
    else if (event.type === "state") this.#catchUp(event, continues);
  }

  /**
   * A large room's state comes in parts that share one `seq`. It counts once all have come.
   * @param {State} state
   * @param {boolean} continues
   */
  #catchUp(state, continues) {
    if (state.part === 1) this.#gathered = [];
    else if (!continues || state.part !== this.#nextPart) {
      this.#nextPart = 1;
      return;
    }
    this.#gathered.push(...state.participants);
    this.#nextPart = state.part + 1;
    if (state.part < state.parts) return;
    const speakers = this.#gathered.filter(({ since }) => since !== null);
    this.speaking = new Set(speakers.map(({ participant }) => participant));
    this.focus = state.focus;
    this.current = true;
  }
}
