// Made from docs/events.schema.json by npm run types.

export type FloorcastEvent = SpeechStarted | SpeechEnded | FaceStarted | FaceEnded | FocusChanged | Enrolled | State;

export interface SpeechStarted {
  /**
   * @default 1
   */
  v: 1;
  /**
   * Rises by one with each event of one agent.
   *
   * @default 0
   */
  seq: number;
  /**
   * When the event was decided.
   */
  time: number;
  participant: string;
  /**
   * When the speech began.
   */
  start: number;
  /**
   * The start less the prefix padding.
   */
  padded_start: number;
  confidence: number;
  evidence: ("voice" | "face")[];
  /**
   * @default "speech_started"
   */
  type: "speech_started";
}
export interface SpeechEnded {
  /**
   * @default 1
   */
  v: 1;
  /**
   * Rises by one with each event of one agent.
   *
   * @default 0
   */
  seq: number;
  /**
   * When the event was decided.
   */
  time: number;
  participant: string;
  start: number;
  end: number;
  reason: "silence" | "muted" | "left" | "stalled" | "closed" | "rejected";
  /**
   * @default "speech_ended"
   */
  type: "speech_ended";
}
export interface FaceStarted {
  /**
   * @default 1
   */
  v: 1;
  /**
   * Rises by one with each event of one agent.
   *
   * @default 0
   */
  seq: number;
  /**
   * When the event was decided.
   */
  time: number;
  participant: string;
  /**
   * When the speech began.
   */
  start: number;
  /**
   * The start less the prefix padding.
   */
  padded_start: number;
  confidence: number;
  evidence: ("voice" | "face")[];
  /**
   * @default "face_started"
   */
  type: "face_started";
  face: number;
  box: [number, number, number, number];
}
export interface FaceEnded {
  /**
   * @default 1
   */
  v: 1;
  /**
   * Rises by one with each event of one agent.
   *
   * @default 0
   */
  seq: number;
  /**
   * When the event was decided.
   */
  time: number;
  participant: string;
  start: number;
  end: number;
  reason: "silence" | "muted" | "left" | "stalled" | "closed" | "rejected";
  /**
   * @default "face_ended"
   */
  type: "face_ended";
  face: number;
  box: [number, number, number, number];
}
export interface FocusChanged {
  shot: "close" | "pair" | "wide";
  subjects: Subject[];
  /**
   * @default 1
   */
  v: 1;
  /**
   * Rises by one with each event of one agent.
   *
   * @default 0
   */
  seq: number;
  /**
   * When the event was decided.
   */
  time: number;
  /**
   * @default "focus_changed"
   */
  type: "focus_changed";
}
export interface Subject {
  participant: string;
  /**
   * Null when the shot is of the whole camera.
   */
  face: number | null;
  crop: [number, number, number, number];
}
export interface Enrolled {
  /**
   * @default 1
   */
  v: 1;
  /**
   * Rises by one with each event of one agent.
   *
   * @default 0
   */
  seq: number;
  /**
   * When the event was decided.
   */
  time: number;
  /**
   * @default "enrolled"
   */
  type: "enrolled";
  participant: string;
  source: "given" | "face" | "voice";
}
/**
 * Everything a late joiner needs. A large room's state comes in several parts.
 */
export interface State {
  /**
   * @default 1
   */
  v: 1;
  /**
   * Rises by one with each event of one agent.
   *
   * @default 0
   */
  seq: number;
  /**
   * When the event was decided.
   */
  time: number;
  /**
   * @default "state"
   */
  type: "state";
  participants: ParticipantState[];
  focus: Focus | null;
  models: {
    [k: string]: string;
  };
  /**
   * @default 1
   */
  part: number;
  /**
   * @default 1
   */
  parts: number;
}
export interface ParticipantState {
  participant: string;
  /**
   * The latest probability of speech, voice and face together.
   */
  p: number;
  /**
   * When the speech began; null if there is none.
   */
  since: number | null;
  muted: boolean;
  enrolled: "given" | "face" | "voice" | null;
  /**
   * The camera's width over height; null without one.
   */
  aspect: number | null;
  faces: FaceState[];
}
export interface FaceState {
  face: number;
  box: [number, number, number, number];
  p: number;
  /**
   * When this face began to speak; null if it is not.
   */
  since: number | null;
}
export interface Focus {
  shot: "close" | "pair" | "wide";
  subjects: Subject[];
}
