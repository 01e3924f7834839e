// One message at a time, over the programme.

const element = document.querySelector("#notice");
let timer;

/** Shows `text` for some seconds, or until the next notice. With no text, it clears. */
export function notify(text = "", { problem = false, seconds = 0 } = {}) {
  clearTimeout(timer);
  element.textContent = text;
  element.hidden = !text;
  element.classList.toggle("problem", problem);
  if (seconds) timer = setTimeout(notify, seconds * 1000);
}

element.onclick = () => notify();
