// Words for events and shots. Names come from other people: they only ever go into textContent.

export const describeSubject = ({ participant, face }) =>
  face == null ? participant : `${participant} · face ${face}`;

export const describeFocus = ({ shot, subjects }) =>
  `${shot}: ${subjects.map(describeSubject).join(" + ") || "nobody"}`;

export function describeEvent(event) {
  if (event.type === "focus_changed") return describeFocus(event);
  if (event.type.endsWith("_ended")) {
    const why = event.reason === "silence" ? "" : `, ${event.reason}`;
    return `${describeSubject(event)} (${(event.end - event.start).toFixed(1)} s${why})`;
  }
  return describeSubject(event);
}
